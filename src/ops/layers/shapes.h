// The dimensions of a layer's tensors: checking and counting them, and the geometry of a window
// that slides over an image, for convolution and pooling.
#pragma once

#include <array>

#include <etlens/ops/call.h>

namespace etlens::layers {

inline void require_rank(const Tensor& tensor, size_t rank, std::string_view name) {
  if (tensor.rank() != rank) {
    fail("its {} is {}, but should have {}", name, type_string(tensor), counted(rank, "dimension"));
  }
}

/// These two accept null, for an optional argument that is absent.
inline void require_sizes(const Tensor* tensor, const Dims& sizes, std::string_view name) {
  if (tensor != nullptr && tensor->sizes != sizes) {
    fail("its {} is {}, but should have the shape {}", name, type_string(*tensor),
         to_string(sizes));
  }
}

inline void require_count(const Tensor* tensor, int64_t count, std::string_view name) {
  if (tensor != nullptr && tensor->numel() != count) {
    fail("its {} is {}, but should have {}", name, type_string(*tensor), counted(count, "element"));
  }
}

/// The product of the sizes of the dimensions from `first` up to, but without, `last`.
inline int64_t count_between(const Dims& sizes, size_t first, size_t last) {
  return element_count(Dims::of(std::span(sizes.begin() + first, last - first)));
}

inline int64_t count_from(const Dims& sizes, size_t first) {
  return count_between(sizes, first, sizes.size());
}

/// One spatial dimension. What is given from outside is below 2^31, so that no product overflows.
struct Axis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;

  /// From the window's first element to its last.
  int64_t extent() const { return (kernel - 1) * dilation + 1; }

  /// How often the window fits. In ceil mode the last may overhang, unless it starts in padding.
  int64_t window_count(bool ceil_mode) const;
};

/// Depth, height and width. An image of fewer dimensions has leading axes of size one.
using Axes = std::array<Axis, 3>;

/// Throws unless `value` is at least `least`, and below 2^31.
int64_t bounded(int64_t value, int64_t least, std::string_view name);

/// A list argument with `count` bounded items. A list of one stands for `count` equal ones.
Dims per_axis(const Call& call, size_t index, size_t count, int64_t least, std::string_view name);

/// `sizes`, with its last `count` items replaced by the outputs of the last `count` axes.
Dims with_outputs(Dims sizes, const Axes& axes, size_t count);

/// Calls `visit(z, y, x)` for each position of the output, in row-major order.
template <class Visit>
void for_each_output(const Axes& axes, Visit visit) {
  for (int64_t z = 0; z < axes[0].output; ++z) {
    for (int64_t y = 0; y < axes[1].output; ++y) {
      for (int64_t x = 0; x < axes[2].output; ++x) visit(z, y, x);
    }
  }
}

}  // namespace etlens::layers
