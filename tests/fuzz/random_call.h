// Models of one call, with arguments that are mostly plausible and now and then absurd. They reach
// the operators that no fixture holds, and so no fuzzer starts from.
#pragma once

#include <random>
#include <string>
#include <vector>

#include <etlens/graph/model.h>

namespace etlens::fuzz {

/// Each operator that the compiler has a rule or a kernel for, as a graph names it.
std::vector<std::string> compilable_ops();

Model random_call(const std::string& op, std::mt19937& random);

}  // namespace etlens::fuzz
