// Splits a matrix product into blocks that fit the caches, and shares them between threads.
#pragma once

#include <etlens/ops/tuned/loops.h>
#include <etlens/ops/tuned/simd/kernels.h>

namespace etlens::tuned {

using simd::kPanelWidth;

constexpr int64_t panel_count(int64_t columns) {
  return columns / kPanelWidth + (columns % kPanelWidth != 0);
}

struct Matrix {
  const float* data = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_stride = 0;
  int64_t column_stride = 0;

  /// The last two dimensions of a tensor.
  static Matrix of(const Tensor& tensor);
};

/// Writes the `index`th panel of `matrix`.
void pack_panel(const Matrix& matrix, int64_t index, float* to);

/// The rows of the last two dimensions of a tensor, whose last one is dense.
simd::Rows rows_of(const Tensor& tensor);

struct Product {
  simd::Rows left;
  Matrix right;
  bool is_packed = false;  // Then `right` points at panels, and its strides mean nothing.
  float* result = nullptr;
  int64_t result_stride = 0;
  simd::Epilogue epilogue;

  /// Several products of one shape, whose operands lie evenly apart.
  struct Batch {
    int64_t count = 1;
    int64_t left_step = 0;
    int64_t right_step = 0;
    int64_t result_step = 0;
    int64_t epilogue_step = 0;  // Of the bias and the residual.
  } batch;
};

void multiply(Workspace& workspace, const Product& product);

}  // namespace etlens::tuned
