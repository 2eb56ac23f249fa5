// The calls that `compile` calibrates on.
#pragma once

#include <vector>

#include <etlens/api/compare_files.h>
#include <etlens/quantizer/quantize.h>

namespace etlens::commands {

/// Each folder becomes the calls that `call_folders` finds in it.
std::vector<GivenCall> calibration_calls(const std::vector<GivenCall>& given);

/// Reads each call once, and throws unless its method takes those inputs and they are finite.
std::vector<quantizer::Sample> checked_samples(const std::vector<GivenCall>& calls,
                                               const std::vector<Model>& models);

}  // namespace etlens::commands
