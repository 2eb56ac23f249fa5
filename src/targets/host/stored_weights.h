// A layer's weight as a program stores it, which may be narrower than the layer computes in.
#pragma once

#include <etlens/ir/function.h>

namespace etlens::ir {

struct StoredWeight {
  Tensor elements;  // Float32, of half precision, or int8.
  std::optional<Tensor>
      scales;  // For int8: one for each element, with zero strides where they repeat.

  template <class View>
  void change_view(const View& view) {
    elements = view(elements);
    if (scales) scales = view(*scales);
  }
};

/// A constant, or what a cast or a dequantization widens, through any views after it. Nothing for
/// other values, and for an empty weight.
std::optional<StoredWeight> stored_weight(const Function& function, const Argument& argument);

/// The scale of each index along `dim`. Nothing if they also vary along another dimension.
std::optional<std::vector<float>> scales_along(const Tensor& scales, size_t dim);

}  // namespace etlens::ir
