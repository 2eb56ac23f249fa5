// 2-D pooling, over channels-last images.
#include <etlens/ops/families.h>
#include <etlens/ops/layers/shapes.h>
#include <etlens/ops/tuned/copies.h>
#include <etlens/ops/tuned/dispatch.h>
#include <etlens/ops/tuned/loops.h>

namespace etlens::tuned {
namespace {

// The window of a call whose kernel size, stride and padding follow its input.
simd::WindowRow sliding_window(const Call& call, const Dims& dilation) {
  const Dims taps = layers::per_axis(call, 1, 2, 1, "kernel size");
  const Dims stride = call.integers(2).empty() ? taps : layers::per_axis(call, 2, 2, 1, "stride");
  const Dims padding = layers::per_axis(call, 3, 2, 0, "padding");
  const Dims image = as_pixels(call.tensor(0)).sizes;
  return {.vertical = {image[1], taps[0], stride[0], padding[0], dilation[0]},
          .horizontal = {image[2], taps[1], stride[1], padding[1], dilation[1]}};
}

// Calls `pool_row(row, offset)` for each row of the result, which starts `offset` elements in.
template <class PoolRow>
void pool(const Call& call, simd::WindowRow window, const PoolRow& pool_row) {
  Workspace& workspace = call.workspace();
  const Tensor input = staged(workspace, as_pixels(call.tensor(0)));
  const int64_t image_size = input.numel() / input.sizes[0];
  write_staged(workspace, as_pixels(call.result()), Layout::Contiguous, [&](const Tensor& result) {
    const int64_t height = result.sizes[1];
    window.width = result.sizes[2];
    window.channels = result.sizes[3];
    const int64_t row_size = window.width * window.channels;
    parallel_for(workspace, result.sizes[0] * height, 2 * image_size / height, [&](int64_t index) {
      simd::WindowRow row = window;
      row.image = floats_of(input) + index / height * image_size;
      row.y = index % height;
      row.result = floats_of(result) + index * row_size;
      pool_row(row, index * row_size);
    });
  });
}

void pool_averages(const Call& call, const simd::WindowRow& window, simd::Averaging averaging) {
  pool(call, window,
       [&](const simd::WindowRow& row, int64_t) { kernels().pool_average(row, averaging); });
}

bool tuned_max_pool(const Call& call) {
  if (!are_floats({&call.tensor(0), &call.result()}) || call.result(1).dtype != DType::Int64) {
    return false;
  }
  const simd::WindowRow window = sliding_window(call, layers::per_axis(call, 4, 2, 1, "dilation"));
  const auto can_miss = [](const simd::WindowAxis& axis) {
    return axis.dilation > 1 && axis.padding > 0;
  };
  if (can_miss(window.vertical) || can_miss(window.horizontal) ||
      window.vertical.extent * window.horizontal.extent > INT32_MAX) {
    return false;
  }
  const auto pool_with = [&](const Tensor& indices) {
    pool(call, window, [&](const simd::WindowRow& row, int64_t offset) {
      kernels().pool_max(row, reinterpret_cast<int64_t*>(indices.data) + offset);
    });
  };
  write_staged(call.workspace(), as_pixels(call.result(1)), Layout::Contiguous, pool_with);
  return true;
}

bool tuned_average_pool(const Call& call) {
  if (!are_floats({&call.tensor(0), &call.result()})) return false;
  pool_averages(call, sliding_window(call, {1, 1}),
                {call.flag(5), call.optional_integer(6).value_or(0)});
  return true;
}

// Only where the windows tile the image.
bool tuned_adaptive_average_pool(const Call& call) {
  if (!are_floats({&call.tensor(0), &call.result()})) return false;
  const Dims from = as_pixels(call.tensor(0)).sizes;
  const Dims to = as_pixels(call.result()).sizes;
  if (from[1] % to[1] != 0 || from[2] % to[2] != 0) return false;
  const auto tiling = [&](size_t dim) {
    return simd::WindowAxis{from[dim], from[dim] / to[dim], from[dim] / to[dim]};
  };
  pool_averages(call, {.vertical = tiling(1), .horizontal = tiling(2)}, {});
  return true;
}

}  // namespace

void tune_pooling(OperatorTable& table) {
  table.tune("aten::max_pool2d_with_indices.out", tuned_max_pool);
  table.tune("aten::avg_pool2d.out", tuned_average_pool);
  table.tune("aten::_adaptive_avg_pool2d.out", tuned_adaptive_average_pool);
}

}  // namespace etlens::tuned
