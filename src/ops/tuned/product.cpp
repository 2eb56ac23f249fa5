#include <etlens/ops/promotion.h>
#include <etlens/ops/tuned/copies.h>
#include <etlens/ops/tuned/dispatch.h>
#include <etlens/ops/tuned/panels.h>
#include <etlens/ops/tuned/product.h>

namespace etlens::tuned {
namespace {

// Roughly how many multiply-adds take as long as copying one float.
constexpr double kMultipliesPerCopy = 8;

// `room` holds one panel, unless those of the product are packed floats.
void multiply_block(const Product& product, const Block& task, float* room) {
  const int64_t batch = task.batch;
  const Range rows = task.rows;
  const Range panels = task.panels;
  simd::PanelProduct block{.left = rows_in(product.left, rows),
                           .result_stride = product.result_stride};
  block.left.data += batch * product.batch.left_step;
  Matrix right = product.right;
  right.data += batch * product.batch.right_step;
  const Panels& packed = product.panels;
  const auto packed_panel = [&](int64_t panel) {
    return packed.data +
           (batch * panel_count(right.columns) + panel) * panel_bytes(packed.dtype, right.rows);
  };

  for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
    const int64_t column = panel * kPanelWidth;
    block.columns = std::min(kPanelWidth, right.columns - column);
    block.result = product.result + batch * product.batch.result_step +
                   rows.begin * product.result_stride + column;
    simd::Epilogue& epilogue = block.epilogue = product.epilogue;
    const int64_t shift = batch * product.batch.epilogue_step + column;
    if (epilogue.bias != nullptr) epilogue.bias += shift;
    if (epilogue.residual != nullptr) {
      epilogue.residual += shift + rows.begin * epilogue.residual_stride;
    }
    if (is_half(packed.dtype) && rows.size() == 1 && block.left.run_offsets == nullptr) {
      const auto multiply_row = packed.dtype == DType::Float16 ? kernels().multiply_row_float16
                                                               : kernels().multiply_row_bfloat16;
      multiply_row(block, reinterpret_cast<const uint16_t*>(packed_panel(panel)));
      continue;
    }
    block.panel = room;
    if (packed.data == nullptr) {
      pack_panel(right, panel, room);
    } else if (packed.dtype != DType::Float32) {
      widen_panel(packed.dtype, packed_panel(panel), right.rows, room);
    } else {
      block.panel = reinterpret_cast<const float*>(packed_panel(panel));
      block.next_panel = panel + 1 < panels.end ? block.panel + right.rows * kPanelWidth : nullptr;
    }
    kernels().multiply_panel(block);
  }
}

}  // namespace

Matrix Matrix::of(const Tensor& tensor) {
  const size_t dim = tensor.rank() - 2;
  return {floats_of(tensor), tensor.sizes[dim], tensor.sizes.back(), tensor.strides[dim],
          tensor.strides.back()};
}

simd::Rows rows_of(const Tensor& tensor) {
  const Matrix matrix = Matrix::of(tensor);
  return {matrix.data, matrix.rows, matrix.columns > 0 ? matrix.row_stride : 0, matrix.columns};
}

void pack_panel(const Matrix& matrix, int64_t index, float* to) {
  if (matrix.rows == 0) return;
  const int64_t first = index * kPanelWidth;
  const int64_t columns = std::min(kPanelWidth, matrix.columns - first);
  for (int64_t row = 0; columns < kPanelWidth && row < matrix.rows; ++row) {
    std::fill_n(to + row * kPanelWidth, kPanelWidth, 0.0F);
  }
  kernels().copy_matrix(to, kPanelWidth, matrix.data + first * matrix.column_stride,
                        matrix.row_stride, matrix.column_stride, matrix.rows, columns);
}

simd::Rows rows_in(simd::Rows rows, Range range) {
  rows.count = range.size();
  if (rows.row_offsets != nullptr) {
    rows.row_offsets += range.begin;
  } else {
    rows.data += range.begin * rows.stride;
  }
  return rows;
}

// Each panel passes over a block of rows, so the block should stay in the second-level cache. But
// each block reads, or even copies, every panel, so it should not be small either.
Blocking::Blocking(Workspace& workspace, const Shape& shape, int64_t tile_rows, bool copies_panels)
    : shape_(shape), tile_rows_(tile_rows) {
  constexpr int64_t kBlockFloats = 64 * 1024;
  const int64_t depth = shape.depth + 1;
  row_blocks_ = ceil_divide(
      shape.rows, copies_panels ? 256 : std::clamp<int64_t>(kBlockFloats / depth, 64, 128));
  const double multiplies = static_cast<double>(shape.batches * shape.columns) *
                            static_cast<double>(shape.rows + 8) * static_cast<double>(depth);
  const int64_t tasks = task_count(workspace, multiplies / kMultipliesPerCopy);
  panel_groups_ =
      std::min(panel_count(shape.columns), ceil_divide(tasks, row_blocks_ * shape.batches));
}

Block Blocking::at(int64_t task) const {
  const int64_t blocks = row_blocks_ * panel_groups_;
  const int64_t block = task % blocks;
  const Range tiles =
      Range::share(ceil_divide(shape_.rows, tile_rows_), block % row_blocks_, row_blocks_);
  return {task / blocks,
          {tiles.begin * tile_rows_, std::min(shape_.rows, tiles.end * tile_rows_)},
          Range::share(panel_count(shape_.columns), block / row_blocks_, panel_groups_)};
}

Panels panels_of(Workspace& workspace, const Tensor& packed) {
  return {staged_panels(workspace, packed), packed.dtype};
}

void multiply(Workspace& workspace, const Product& product) {
  const Matrix& right = product.right;
  if (product.left.count == 0 || right.columns == 0 || product.batch.count == 0) return;
  const bool copies_panels =
      product.panels.data == nullptr || product.panels.dtype != DType::Float32;
  const Blocking blocking(workspace,
                          {product.batch.count, product.left.count, right.rows, right.columns},
                          kernels().tile_rows, copies_panels);
  const int64_t room = copies_panels ? align_up(right.rows, simd::kBlock) * kPanelWidth : 0;
  float* const rooms =
      workspace.scratch<float>(checked_multiply(room, workspace.threads().size())).data();
  workspace.threads().run(blocking.count(), [&](int64_t task, int64_t thread) {
    multiply_block(product, blocking.at(task), rooms + thread * room);
  });
}

}  // namespace etlens::tuned
