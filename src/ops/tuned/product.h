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

simd::Rows rows_in(simd::Rows rows, Range range);

/// One task of a product.
struct Block {
  int64_t batch;
  Range rows;
  Range panels;
};

class Blocking {
 public:
  struct Shape {
    int64_t batches, rows, depth, columns;  // None but the depth may be zero.
  };

  /// Rows are shared in whole tiles. `copies_panels` is for a task that packs or widens its panels.
  Blocking(Workspace& workspace, const Shape& shape, int64_t tile_rows, bool copies_panels);

  int64_t count() const { return shape_.batches * row_blocks_ * panel_groups_; }
  Block at(int64_t task) const;

 private:
  Shape shape_;
  int64_t tile_rows_;
  int64_t row_blocks_;
  int64_t panel_groups_;
};

/// Packed weights, as panels.h describes them.
struct Panels {
  const std::byte* data = nullptr;
  DType dtype = DType::Float32;
};

Panels panels_of(Workspace& workspace, const Tensor& packed);

struct Product {
  simd::Rows left;
  Matrix right;
  Panels panels;  // If it has them, `right` gives only sizes. Each batch has the next panels.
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
