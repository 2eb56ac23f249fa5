// The little linear algebra that calibration needs, on the executor's tuned kernels.
#pragma once

#include <span>

#include <etlens/core/tensor.h>
#include <etlens/ops/workspace.h>

namespace etlens::quantizer {

/// One row of a matrix whose rows are dense.
template <class T = float>
std::span<T> row_of(const Tensor& matrix, int64_t row) {
  return {reinterpret_cast<T*>(matrix.data) + row * matrix.strides[0],
          static_cast<size_t>(matrix.sizes[1])};
}

inline std::span<float> elements_of(const Tensor& contiguous) {
  return {reinterpret_cast<float*>(contiguous.data), static_cast<size_t>(contiguous.numel())};
}

/// A contiguous copy, converted to `dtype`.
Tensor copy_of(Workspace& workspace, const Tensor& tensor, DType dtype = DType::Float32);

/// The tensor itself if it is contiguous, aligned and of float32, and otherwise such a copy.
Tensor dense_floats(Workspace& workspace, const Tensor& tensor);

double sum_of_squares(std::span<const float> numbers);

/// `sum += left @ right`, in float32. The rows of `sum` must be dense.
void add_product(Workspace& workspace, const Tensor& sum, const Tensor& left, const Tensor& right);

/// `sum += rows.T @ rows`, on and above the diagonal. What lies below it is left meaningless.
void add_gram_matrix(Workspace& workspace, const Tensor& sum, const Tensor& rows);

/// Takes a positive definite H, of which it reads the upper triangle, and leaves there the U with
/// ones on its diagonal for which H = U.T @ D @ U and D is diagonal.
void factorize(Workspace& workspace, const Tensor& matrix);

/// `sum += factor * row`.
inline void add_scaled(std::span<float> sum, float factor, std::span<const float> row) {
  for (size_t i = 0; i < sum.size(); ++i) sum[i] += factor * row[i];
}

/// Triangular work takes so many rows at a time, so that nearly all of it is one matrix product.
constexpr int64_t kRowsPerStep = 24;

}  // namespace etlens::quantizer
