// The operators that have neither a kernel nor a rule, and what a model can do about each.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace etlens::compiler {

struct LeftOut {
  std::string_view kind;
  std::string_view names;  // ATen's base names, with spaces between. One may end with a `*`.
  std::string_view advice;
};

std::span<const LeftOut> left_out_operators();
/// Null if the operator is in no group.
const LeftOut* find_left_out(std::string_view op);

/// The reason and the advice for such an operator, which need not be listed.
std::string why_unsupported(std::string_view op);

}  // namespace etlens::compiler
