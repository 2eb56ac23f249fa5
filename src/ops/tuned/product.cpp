#include <etlens/ops/tuned/copies.h>
#include <etlens/ops/tuned/dispatch.h>
#include <etlens/ops/tuned/product.h>

namespace etlens::tuned {
namespace {

// Roughly how many multiply-adds take as long as copying one float.
constexpr double kMultipliesPerCopy = 8;

// A task is a block of rows times a group of panels.
struct Blocking {
  int64_t row_blocks;
  int64_t panel_groups;
};

// Each panel passes over a block of rows, so the block should stay in the second-level cache. But
// each block reads, or even packs, every panel, so it should not be small either.
Blocking choose_blocking(Workspace& workspace, const Product& product) {
  constexpr int64_t kBlockFloats = 64 * 1024;
  const int64_t rows = product.left.count;
  const int64_t depth = product.right.rows + 1;
  const int64_t block_rows =
      product.is_packed ? std::clamp<int64_t>(kBlockFloats / depth, 64, 128) : 256;
  const int64_t row_blocks = ceil_divide(rows, block_rows);
  const double multiplies = static_cast<double>(product.batch.count * product.right.columns) *
                            static_cast<double>(rows + 8) * static_cast<double>(depth);
  const int64_t tasks = task_count(workspace, multiplies / kMultipliesPerCopy);
  return {row_blocks, std::min(panel_count(product.right.columns),
                               ceil_divide(tasks, row_blocks * product.batch.count))};
}

// `room` holds one panel, if the right is not packed.
void multiply_block(const Product& product, int64_t batch, Range rows, Range panels, float* room) {
  simd::PanelProduct block{.left = product.left, .result_stride = product.result_stride};
  block.left.count = rows.size();
  block.left.data += batch * product.batch.left_step;
  if (block.left.row_offsets != nullptr) {
    block.left.row_offsets += rows.begin;
  } else {
    block.left.data += rows.begin * block.left.stride;
  }
  Matrix right = product.right;
  right.data += batch * product.batch.right_step;
  const int64_t panel_size = right.rows * kPanelWidth;

  for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
    const int64_t column = panel * kPanelWidth;
    block.columns = std::min(kPanelWidth, right.columns - column);
    if (product.is_packed) {
      block.panel = right.data + panel * panel_size;
      block.next_panel = panel + 1 < panels.end ? block.panel + panel_size : nullptr;
    } else {
      pack_panel(right, panel, room);
      block.panel = room;
    }
    block.result = product.result + batch * product.batch.result_step +
                   rows.begin * product.result_stride + column;
    simd::Epilogue& epilogue = block.epilogue = product.epilogue;
    const int64_t shift = batch * product.batch.epilogue_step + column;
    if (epilogue.bias != nullptr) epilogue.bias += shift;
    if (epilogue.residual != nullptr) {
      epilogue.residual += shift + rows.begin * epilogue.residual_stride;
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

void multiply(Workspace& workspace, const Product& product) {
  const int64_t rows = product.left.count;
  if (rows == 0 || product.right.columns == 0 || product.batch.count == 0) return;
  const Blocking blocking = choose_blocking(workspace, product);
  const int64_t room = product.is_packed ? 0 : product.right.rows * kPanelWidth;
  float* const rooms =
      workspace.scratch<float>(checked_multiply(room, workspace.threads().size())).data();
  const int64_t tile = kernels().tile_rows;
  const int64_t blocks = blocking.row_blocks * blocking.panel_groups;

  workspace.threads().run(product.batch.count * blocks, [&](int64_t task, int64_t thread) {
    const int64_t block = task % blocks;
    const Range tiles =
        Range::share(ceil_divide(rows, tile), block % blocking.row_blocks, blocking.row_blocks);
    const Range panels = Range::share(panel_count(product.right.columns),
                                      block / blocking.row_blocks, blocking.panel_groups);
    multiply_block(product, task / blocks, {tiles.begin * tile, std::min(rows, tiles.end * tile)},
                   panels, rooms + thread * room);
  });
}

}  // namespace etlens::tuned
