#include <numeric>

#include <etlens/ops/evaluate.h>
#include <etlens/ops/tuned/copies.h>
#include <etlens/ops/tuned/product.h>
#include <etlens/ops/views.h>
#include <etlens/quantizer/matrix.h>

namespace etlens::quantizer {
namespace {

Tensor block_of(const Tensor& matrix, int64_t row, int64_t rows, int64_t column) {
  return narrowed(narrowed(matrix, 0, row, rows), 1, column, matrix.sizes[1] - column);
}

}  // namespace

Tensor copy_of(Workspace& workspace, const Tensor& tensor, DType dtype) {
  Tensor copy = Tensor::zeros(dtype, tensor.sizes);
  tuned::copy(workspace, copy, aligned(tensor));
  workspace.release();
  return copy;
}

Tensor dense_floats(Workspace& workspace, const Tensor& tensor) {
  return tensor.dtype == DType::Float32 && tensor.is_contiguous() ? aligned(tensor)
                                                                  : copy_of(workspace, tensor);
}

double sum_of_squares(std::span<const float> numbers) {
  return std::transform_reduce(numbers.begin(), numbers.end(), 0.0, std::plus(),
                               [](double x) { return x * x; });
}

void add_product(Workspace& workspace, const Tensor& sum, const Tensor& left, const Tensor& right) {
  if (left.numel() == 0 || right.numel() == 0) return;
  float* const result = tuned::floats_of(sum);
  tuned::multiply(workspace,
                  {.left = tuned::rows_of(tuned::staged(workspace, left, tuned::Layout::DenseRows)),
                   .right = tuned::Matrix::of(right),
                   .result = result,
                   .result_stride = sum.strides[0],
                   .epilogue = {.residual = result, .residual_stride = sum.strides[0]}});
  workspace.release();
}

void add_gram_matrix(Workspace& workspace, const Tensor& sum, const Tensor& rows) {
  constexpr int64_t kBand = 192;
  const int64_t size = rows.sizes[1];
  for (int64_t first = 0; first < size; first += kBand) {
    const int64_t count = std::min(kBand, size - first);
    add_product(workspace, block_of(sum, first, count, first),
                transposed(narrowed(rows, 1, first, count), 0, 1),
                narrowed(rows, 1, first, size - first));
  }
}

void factorize(Workspace& workspace, const Tensor& matrix) {
  const int64_t size = matrix.sizes[0];
  std::vector<float> diagonal(size);
  for (int64_t first = 0; first < size; first += kRowsPerStep) {
    const int64_t count = std::min(kRowsPerStep, size - first);
    const Tensor factors = Tensor::zeros(DType::Float32, {count, first});
    for (int64_t k = 0; k < first; ++k) {
      for (int64_t j = 0; j < count; ++j) {
        row_of(factors, j)[k] = -diagonal[k] * row_of(matrix, k)[first + j];
      }
    }
    add_product(workspace, block_of(matrix, first, count, first), factors,
                block_of(matrix, 0, first, first));
    for (int64_t j = first; j < first + count; ++j) {
      const std::span<float> row = row_of(matrix, j).subspan(j);
      for (int64_t k = first; k < j; ++k) {
        const std::span<const float> above = row_of(matrix, k).subspan(j);
        add_scaled(row, -diagonal[k] * above[0], above);
      }
      // If rounding has left no pivot, the row passes nothing on.
      diagonal[j] = std::max(row[0], 0.0F);
      const float inverse = diagonal[j] > 0 ? 1 / diagonal[j] : 0;
      for (float& element : row) element *= inverse;
    }
  }
}

}  // namespace etlens::quantizer
