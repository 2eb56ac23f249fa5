#pragma once

#include <span>

namespace etlens::layers {

/// In place. A NaN makes every number NaN, and so does a greatest number that is infinite.
void apply_softmax(std::span<double> numbers);

}  // namespace etlens::layers
