#include <etlens/ops/tuned/copies.h>
#include <etlens/ops/tuned/filters.h>

namespace etlens::tuned {

Filters::Filters(const Dims& sizes, int64_t group_count)
    : groups(layers::bounded(group_count, 1, "number of groups")) {
  if (sizes.size() != 4 || sizes[0] % groups != 0) {
    fail("a weight of the shape {} does not hold 2-D filters in {}", to_string(sizes),
         counted(groups, "group"));
  }
  element_count(sizes);
  group_outputs = layers::bounded(sizes[0], 1, "number of output channels") / groups;
  group_inputs = layers::bounded(sizes[1], 1, "number of input channels");
  height = layers::bounded(sizes[2], 1, "kernel size");
  width = layers::bounded(sizes[3], 1, "kernel size");
}

int64_t window_count(const simd::WindowAxis& axis) {
  const layers::Axis checked{layers::bounded(axis.extent, 1, "input's size"),
                             0,
                             axis.taps,
                             axis.stride,
                             axis.padding,
                             axis.dilation};
  return checked.window_count(/*ceil_mode=*/false);
}

PaddedWindow::PaddedWindow(const Call& call, size_t index, const Dims& image, const Dims& taps) {
  const Dims stride = layers::per_axis(call, index, 2, 1, "stride");
  const Dims padding = layers::per_axis(call, index + 1, 4, 0, "padding");
  const Dims dilation = layers::per_axis(call, index + 2, 2, 1, "dilation");
  for (size_t axis = 0; axis < 2; ++axis) {
    const int64_t extent = layers::bounded(image[axis + 1], 1, "input's size");
    (axis == 0 ? vertical : horizontal) =
        simd::WindowAxis{extent, taps[axis], stride[axis], padding[axis], dilation[axis]};
    padded.push_back(padding[axis] + extent + padding[axis + 2]);
    counts.push_back(window_count({padded[axis], taps[axis], stride[axis], 0, dilation[axis]}));
  }
}

simd::Rows patches_of(Workspace& workspace, const Filters& filters, const Window& window,
                      const Tensor& image, const Dims& result_sizes) {
  const int64_t pixel = image.sizes[3];
  const int64_t line = image.sizes[2] * pixel;
  simd::Rows patches{floats_of(image), result_sizes[0] * result_sizes[1] * result_sizes[2], pixel};

  // Where a row of the window is adjacent in memory it is one run, which helps with few channels.
  const int64_t runs_across =
      filters.groups == 1 && window.horizontal.dilation == 1 ? 1 : filters.width;
  patches.run_count = filters.height * runs_across;
  patches.run_length = filters.depth() / patches.run_count;
  int64_t* run = workspace.scratch<int64_t>(patches.run_count).data();
  patches.run_offsets = run;
  for (int64_t y = 0; y < filters.height; ++y) {
    for (int64_t x = 0; x < runs_across; ++x) {
      *run++ = y * window.vertical.dilation * line + x * window.horizontal.dilation * pixel;
    }
  }

  if (patches.count * pixel == image.numel()) return patches;  // Each pixel is a patch.
  int64_t* row = workspace.scratch<int64_t>(patches.count).data();
  patches.row_offsets = row;
  for (int64_t batch = 0; batch < result_sizes[0]; ++batch) {
    for (int64_t y = 0; y < result_sizes[1]; ++y) {
      const int64_t start = (batch * image.sizes[1] + y * window.vertical.stride) * line;
      for (int64_t x = 0; x < result_sizes[2]; ++x) {
        *row++ = start + x * window.horizontal.stride * pixel;
      }
    }
  }
  return patches;
}

}  // namespace etlens::tuned
