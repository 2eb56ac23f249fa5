#pragma once

#include <etlens/core/element_reader.h>
#include <etlens/ops/elements.h>

namespace etlens::comparing {

/// A tensor like `first`, of `combine(a, b)` for each pair of elements in row-major order. The two
/// must have equally many.
template <class Combine>
Tensor combined(const Tensor& first, const Tensor& second, Combine combine) {
  Tensor result = Tensor::zeros(first.dtype, first.sizes);
  int64_t position = 0;
  for_each_pair(first, second, [&](double a, double b) {
    if (result.dtype == DType::Float32) {
      reinterpret_cast<float*>(result.data)[position++] = static_cast<float>(combine(a, b));
    } else {
      store(result, position++, combine(a, b));
    }
  });
  return result;
}

}  // namespace etlens::comparing
