#pragma once

#include <vector>

#include <etlens/program/program.h>

namespace etlens {

/// Inputs of the largest shapes that the method takes: normal floats, and integers of 0 or 1, which
/// are valid as indices and as masks. Scalars keep the values that they were exported with.
std::vector<Value> random_inputs(const Method& method, uint32_t seed);

}  // namespace etlens
