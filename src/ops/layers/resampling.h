// Where resized images take their pixels from, for the tuned kernels.
#pragma once

#include <etlens/ops/call.h>

namespace etlens::layers {

/// An output is `1 - share` of the input `first`, and `share` of the next.
struct Source {
  int64_t first;
  float share;
};

/// One for each output along the height (0) or the width (1), in the call's scratch memory.
std::span<Source> nearest_sources(const Call& call, size_t axis);
std::span<Source> bilinear_sources(const Call& call, size_t axis);

}  // namespace etlens::layers
