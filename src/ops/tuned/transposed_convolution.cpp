// Each pixel of the input, times the weight, is a patch to add to the result. One product makes
// one row of every patch.
#include <etlens/ops/elements.h>
#include <etlens/ops/layers/shapes.h>
#include <etlens/ops/tuned/copies.h>
#include <etlens/ops/tuned/product.h>
#include <etlens/ops/tuned/transposed_convolution.h>
#include <etlens/ops/views.h>

namespace etlens::tuned {
namespace {

// [A, B, ...] as [A, depth, height, width, B].
Tensor as_voxels(Tensor tensor) {
  while (tensor.rank() < 5) tensor = unsqueezed(tensor, 2);
  return permuted(tensor, {0, 2, 3, 4, 1});
}

// Where the kernel's `k`th element puts the `input`th position, which may be outside the result.
int64_t place_of(const layers::Axis& axis, int64_t input, int64_t k) {
  return input * axis.stride - axis.padding + k * axis.dilation;
}
bool is_inside(const layers::Axis& axis, int64_t place) {
  return place >= 0 && place < axis.output;
}

// `terms` is [width, group, kernel column, channel of the group].
void add_patch_rows(float* row, const float* terms, const layers::Axis& width, int64_t groups,
                    int64_t channels) {
  for (int64_t x = 0; x < width.input; ++x) {
    for (int64_t group = 0; group < groups; ++group) {
      for (int64_t k = 0; k < width.kernel; ++k, terms += channels) {
        const int64_t place = place_of(width, x, k);
        if (!is_inside(width, place)) continue;
        float* sums = row + (place * groups + group) * channels;
        for (int64_t c = 0; c < channels; ++c) sums[c] += terms[c];
      }
    }
  }
}

}  // namespace

void convolve_transposed(const Call& call) {
  Workspace& workspace = call.workspace();
  const Tensor input = staged(workspace, as_voxels(call.tensor(0)));
  const Tensor weight = staged(workspace, as_voxels(call.tensor(1)));
  const Tensor result = as_voxels(call.result());
  const size_t rank = call.tensor(0).rank() - 2;
  const Dims stride = layers::per_axis(call, 3, rank, 1, "stride");
  const Dims padding = layers::per_axis(call, 4, rank, 0, "padding");
  const Dims dilation = layers::per_axis(call, 5, rank, 1, "dilation");
  layers::Axes axes;
  for (size_t i = 0, dim = 4 - rank; i < rank; ++i, ++dim) {
    axes[dim - 1] = {input.sizes[dim], result.sizes[dim], weight.sizes[dim],
                     stride[i],        padding[i],        dilation[i]};
  }
  const layers::Axis& depth = axes[0];
  const layers::Axis& height = axes[1];
  const layers::Axis& width = axes[2];
  const int64_t groups = call.integer(8);
  const int64_t group_inputs = input.sizes[4] / groups;
  const int64_t columns = width.kernel * weight.sizes[4];
  const int64_t rows = layers::count_between(input.sizes, 0, 3);
  const int64_t row_size = element_count({width.input, groups, columns});
  float* terms = workspace.scratch<float>(element_count({rows, row_size})).data();

  write_staged(workspace, result, Layout::Contiguous, [&](const Tensor& sums) {
    const Tensor* bias = call.optional_tensor(2);
    bias != nullptr ? copy(workspace, sums, *reshaped(staged(workspace, *bias), {bias->numel()}))
                    : fill(workspace, sums, 0.0);
    for_each_index({depth.kernel, height.kernel}, [&](const Dims& tap) {
      const float* filters = floats_of(weight) + (tap[0] * height.kernel + tap[1]) * columns;
      const int64_t filter_size = layers::count_from(weight.sizes, 1);
      multiply(workspace,
               {.left = {floats_of(input), rows * width.input, input.sizes[4], group_inputs},
                .right = {filters, group_inputs, columns, filter_size, 1},
                .result = terms,
                .result_stride = groups * columns,
                .batch = {.count = groups,
                          .left_step = group_inputs,
                          .right_step = group_inputs * filter_size,
                          .result_step = columns}});
      parallel_for(workspace, rows, 2 * row_size, [&](int64_t row) {
        const int64_t y = place_of(height, row % height.input, tap[1]);
        const int64_t z = place_of(depth, row / height.input % depth.input, tap[0]);
        if (!is_inside(height, y) || !is_inside(depth, z)) return;
        const int64_t plane = row / height.input / depth.input * depth.output + z;
        add_patch_rows(floats_of(sums) + (plane * height.output + y) * width.output * sums.sizes[4],
                       terms + row * row_size, width, groups, weight.sizes[4]);
      });
    });
  });
}

}  // namespace etlens::tuned
