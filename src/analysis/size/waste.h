// Weights that take more room than they need.
#pragma once

#include <etlens/analysis/size/sizes.h>
#include <etlens/analysis/size/stored_data.h>

namespace etlens {

/// It reads a weight through only if another has the same size and the same ends.
std::vector<DuplicateWeight> find_duplicates(const std::vector<StoredItem>& items);

/// Nothing, unless some weight is quantized.
std::vector<FloatWeight> find_float_weights(const std::vector<StoredItem>& items);

}  // namespace etlens
