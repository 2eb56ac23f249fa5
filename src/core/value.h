#pragma once

#include <string>
#include <variant>
#include <vector>

#include <etlens/core/tensor.h>

namespace etlens {

using None = std::monostate;

/// What a method takes or returns, or a trace logs.
using Value = std::variant<None, bool, int64_t, double, std::string, Tensor>;

/// "f32[2, 3]" for a tensor, and the literal for anything else.
std::string describe(const Value& value);

bool same_bits(const Value& a, const Value& b);

/// A tensor as it is, a number as a tensor of no dimensions, and nothing for the rest.
std::optional<Tensor> as_tensor(const Value& value);

}  // namespace etlens
