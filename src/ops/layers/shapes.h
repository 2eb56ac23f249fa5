// Checking and counting the dimensions of a layer's tensors.
#pragma once

#include <etlens/core/error.h>
#include <etlens/core/tensor.h>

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

}  // namespace etlens::layers
