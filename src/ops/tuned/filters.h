// The geometry that float and integer convolutions share.
#pragma once

#include <etlens/ops/layers/shapes.h>
#include <etlens/ops/tuned/product.h>

namespace etlens::tuned {

/// The shape of an [outputs, inputs, height, width] weight.
struct Filters {
  Filters(const Dims& sizes, int64_t group_count);

  bool is_depthwise() const { return group_inputs == 1 && group_outputs == 1; }
  int64_t depth() const { return height * width * group_inputs; }

  int64_t groups;
  int64_t group_outputs = 0;
  int64_t group_inputs = 0;
  int64_t height = 0;
  int64_t width = 0;
};

struct Window {
  simd::WindowAxis vertical;
  simd::WindowAxis horizontal;
};

/// How often a window fits along an axis that is padded on both sides.
int64_t window_count(const simd::WindowAxis& axis);

/// A window over an [N, H, W, C] image, each side of which has a padding of its own.
struct PaddedWindow : Window {
  /// The stride, the padding and the dilation start at the argument `index`.
  PaddedWindow(const Call& call, size_t index, const Dims& image, const Dims& taps);

  Dims padded;  // The image's height and width, with its padding.
  Dims counts;  // The result's.
};

/// A row for each pixel of the result, which reads the patch under it where that lies. The image
/// is [N, H, W, C], contiguous and already padded.
simd::Rows patches_of(Workspace& workspace, const Filters& filters, const Window& window,
                      const Tensor& image, const Dims& result_sizes);

}  // namespace etlens::tuned
