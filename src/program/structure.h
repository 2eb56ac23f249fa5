// Checks that a method's indices and extents are in range. Code that has passed them may index
// a method's tables freely.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <etlens/program/program.h>

namespace etlens {

/// Something wrong with a program.
struct Problem {
  std::string kind;  // One word for scripts, such as "index" or "bounds".
  std::string method;
  std::optional<int32_t> instruction;
  std::string message;
};

std::vector<Problem> structural_problems(const Method& method);

/// Throws for the first structural problem of any method.
void require_well_formed(const Program& program);

}  // namespace etlens
