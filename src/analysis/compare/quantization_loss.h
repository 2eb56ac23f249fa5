#pragma once

#include <etlens/analysis/compare/graph_walk.h>
#include <etlens/analysis/compare/suspects.h>

namespace etlens::comparing {

/// Below this, a quantized model's output is worse than rounding alone would make it.
constexpr double kSoundQuantizedOutputDb = 25;

/// A suspect without its place, if the step quantizes an activation and loses much of it, because
/// its range is too narrow or too wide.
std::optional<Suspect> find_quantization_loss(const Step& step);

}  // namespace etlens::comparing
