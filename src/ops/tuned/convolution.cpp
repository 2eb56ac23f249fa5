// Convolution over channels-last images. A depthwise one slides a window. Any other is a matrix
// product whose left rows are the patches of the image, read where they lie.
#include <etlens/ops/elements.h>
#include <etlens/ops/families.h>
#include <etlens/ops/layers/shapes.h>
#include <etlens/ops/promotion.h>
#include <etlens/ops/tuned/copies.h>
#include <etlens/ops/tuned/dispatch.h>
#include <etlens/ops/tuned/filters.h>
#include <etlens/ops/tuned/fused_checks.h>
#include <etlens/ops/tuned/panels.h>
#include <etlens/ops/tuned/transposed_convolution.h>
#include <etlens/ops/views.h>

namespace etlens::tuned {
namespace {

// A dense filter is a column of its group's matrix, in the order [y, x, channel].
Dims packed_filter_sizes(const Filters& filters, DType dtype) {
  if (filters.is_depthwise()) return {filters.height, filters.width, filters.groups};
  Dims sizes = packed_matrix_sizes(dtype, filters.depth(), filters.group_outputs);
  sizes.insert(0, filters.groups);
  return sizes;
}

void pack_filters(Workspace& workspace, const Filters& filters, const Tensor& weight,
                  const Tensor& packed) {
  if (filters.is_depthwise()) {
    return copy(workspace, packed, permuted(selected(weight, 1, 0), {1, 2, 0}));
  }
  const int64_t panels = packed.sizes[1];
  const int64_t panel_size = filters.depth() * kPanelWidth;
  parallel_for(workspace, filters.groups * panels, 4 * panel_size, [&](int64_t index) {
    const float* group =
        floats_of(weight) + index / panels * filters.group_outputs * weight.strides[0];
    float* to = floats_of(packed) + index * panel_size;
    for (int64_t y = 0; y < filters.height; ++y) {
      for (int64_t x = 0; x < filters.width; ++x, to += filters.group_inputs * kPanelWidth) {
        const Matrix tap{group + y * weight.strides[2] + x * weight.strides[3],
                         filters.group_inputs, filters.group_outputs, weight.strides[1],
                         weight.strides[0]};
        pack_panel(tap, index % panels, to);
      }
    }
  });
}

// The window of a call whose stride, padding and dilation start at the argument `index`. With one
// spatial dimension, the image is a single row.
Window window_of(const Call& call, size_t index, size_t rank, const Dims& image,
                 const Filters& filters) {
  const Dims stride = layers::per_axis(call, index, rank, 1, "stride");
  const Dims padding = layers::per_axis(call, index + 1, rank, 0, "padding");
  const Dims dilation = layers::per_axis(call, index + 2, rank, 1, "dilation");
  Window window{
      .horizontal = {image[3], filters.width, stride.back(), padding.back(), dilation.back()}};
  if (const size_t y = rank - 2; rank >= 2) {
    window.vertical = {image[2], filters.height, stride[y], padding[y], dilation[y]};
  }
  return window;
}

// From here on, images are [N, H, W, C], and the result and the residual are contiguous.
void convolve_depthwise(Workspace& workspace, const Window& window, const Tensor& input,
                        const float* weights, const simd::Epilogue& epilogue,
                        const Tensor& result) {
  const float* images = staged_floats(workspace, &input);
  const int64_t image_size = input.numel() / input.sizes[0];
  const int64_t height = result.sizes[1];
  const int64_t row_size = result.sizes[2] * result.sizes[3];
  parallel_for(workspace, result.sizes[0] * height, 4 * row_size, [&](int64_t row) {
    simd::Epilogue of_row = epilogue;
    if (of_row.residual != nullptr) of_row.residual += row * row_size;
    kernels().convolve_depthwise(
        {images + row / height * image_size, window.vertical, window.horizontal, result.sizes[3],
         row % height, result.sizes[2], floats_of(result) + row * row_size},
        weights, of_row);
  });
}

// Padding the image once costs far less than the product, which then needs no borders.
Tensor padded_image(Workspace& workspace, const Window& window, const Tensor& input) {
  const Dims margins = {0, window.vertical.padding, window.horizontal.padding, 0};
  Dims sizes = input.sizes;
  for (size_t dim = 0; dim < sizes.size(); ++dim) sizes[dim] += 2 * margins[dim];
  if (sizes == input.sizes) return staged(workspace, input);
  Tensor padded = scratch_tensor(workspace, DType::Float32, sizes);
  copy_padded(workspace, padded, input, margins, 0.0);
  return padded;
}

void convolve_dense(Workspace& workspace, const Filters& filters, const Window& window,
                    const Tensor& input, const Tensor& packed, const simd::Epilogue& epilogue,
                    const Tensor& result) {
  const Tensor image = padded_image(workspace, window, input);
  multiply(workspace, {.left = patches_of(workspace, filters, window, image, result.sizes),
                       .right = {.rows = filters.depth(), .columns = filters.group_outputs},
                       .panels = panels_of(workspace, packed),
                       .result = floats_of(result),
                       .result_stride = result.sizes[3],
                       .epilogue = epilogue,
                       .batch = {.count = filters.groups,
                                 .left_step = filters.group_inputs,
                                 .result_step = filters.group_outputs,
                                 .epilogue_step = filters.group_outputs}});
}

// These images are [N, C, H, W], with any strides, and may be of half precision.
void convolve(Workspace& workspace, const Filters& filters, const Window& window,
              const Tensor& input, const Tensor& packed, const simd::Epilogue& epilogue,
              const Tensor& result) {
  const Tensor pixels = widened(workspace, as_pixels(input));
  write_floats(workspace, as_pixels(result), Layout::Contiguous, [&](const Tensor& target) {
    if (filters.is_depthwise()) {
      convolve_depthwise(workspace, window, pixels, staged_floats(workspace, &packed), epilogue,
                         target);
    } else {
      convolve_dense(workspace, filters, window, pixels, packed, epilogue, target);
    }
  });
}

// For a call of aten::convolution, whose tensors are given as images.
void convolve_planes(const Call& call, const Tensor& input, const Tensor& weight,
                     const Tensor& result) {
  Workspace& workspace = call.workspace();
  const Filters filters(weight.sizes, call.integer(8));
  const Tensor packed =
      scratch_tensor(workspace, DType::Float32, packed_filter_sizes(filters, DType::Float32));
  pack_filters(workspace, filters, weight, packed);
  convolve(workspace, filters, window_of(call, 3, call.tensor(0).rank() - 2, input.sizes, filters),
           input, packed, {.bias = staged_floats(workspace, call.optional_tensor(2))}, result);
}

// A convolution of planes, with the kernel's depth among the input channels and the result's depth
// in the batch.
void convolve_volumes(const Call& call) {
  Workspace& workspace = call.workspace();
  const Tensor input = permuted(call.tensor(0), {0, 2, 3, 4, 1});
  const Tensor weight = staged(workspace, call.tensor(1));
  const Tensor result = permuted(call.result(), {0, 2, 3, 4, 1});
  const int64_t stride = layers::per_axis(call, 3, 3, 1, "stride")[0];
  const int64_t padding = layers::per_axis(call, 4, 3, 0, "padding")[0];
  const int64_t dilation = layers::per_axis(call, 5, 3, 1, "dilation")[0];
  const int64_t groups = call.integer(8);
  const Dims& kernel = weight.sizes;

  // The channels are in the order [group, kernel depth, channel of the group].
  Dims sizes = {input.sizes[0], result.sizes[1], input.sizes[2], input.sizes[3],
                groups,         kernel[2],       kernel[1]};
  const Tensor planes = scratch_tensor(workspace, DType::Float32, sizes);
  const Tensor grouped =
      *reshaped(input, {sizes[0], input.sizes[1], sizes[2], sizes[3], groups, kernel[1]});
  for_each_index({sizes[1], kernel[2]}, [&](const Dims& at) {
    const Tensor to = selected(selected(planes, 5, at[1]), 1, at[0]);
    const int64_t z = at[0] * stride - padding + at[1] * dilation;
    z >= 0 && z < input.sizes[1] ? copy(workspace, to, selected(grouped, 1, z))
                                 : fill(workspace, to, 0.0);
  });
  const Tensor filters = staged(workspace, transposed(weight, 1, 2));
  const auto as_images = [&](const Tensor& voxels) {
    const Dims& all = voxels.sizes;
    return permuted(
        *reshaped(voxels, {all[0] * all[1], all[2], all[3], layers::count_from(all, 4)}),
        {0, 3, 1, 2});
  };
  write_staged(workspace, result, Layout::Contiguous, [&](const Tensor& target) {
    convolve_planes(call, as_images(planes),
                    *reshaped(filters, {kernel[0], kernel[2] * kernel[1], kernel[3], kernel[4]}),
                    as_images(target));
  });
}

bool tuned_convolution(const Call& call) {
  if (!are_floats({&call.tensor(0), &call.tensor(1), call.optional_tensor(2), &call.result()})) {
    return false;
  }
  const auto as_2d = [](const Tensor& x) { return x.rank() == 3 ? unsqueezed(x, 2) : x; };
  if (call.flag(6)) {
    convolve_transposed(call);
  } else if (call.tensor(0).rank() == 5) {
    convolve_volumes(call);
  } else {
    convolve_planes(call, as_2d(call.tensor(0)), as_2d(call.tensor(1)), as_2d(call.result()));
  }
  return true;
}

void pack_convolution_shape(const Call& call) {
  const Tensor& weight = call.tensor(0);
  if (!is_half(weight.dtype)) require_float(&weight, "weight");
  shape_result_as(call, weight.dtype,
                  packed_filter_sizes(Filters(weight.sizes, call.integer(1)), weight.dtype));
}

void pack_convolution(const Call& call) {
  Workspace& workspace = call.workspace();
  const Tensor weight = widened(workspace, call.tensor(0));
  write_floats(workspace, call.result(), Layout::Contiguous, [&](const Tensor& packed) {
    pack_filters(workspace, Filters(weight.sizes, call.integer(1)), weight, packed);
  });
}

void fused_convolution_shape(const Call& call) {
  const Tensor& input = call.tensor(0);
  const Filters filters(call.integers(2), call.integer(8));
  layers::require_rank(input, 4, "input");
  require(input.sizes[1] == filters.groups * filters.group_inputs,
          "its input has {} channels, but should have {}", input.sizes[1],
          filters.groups * filters.group_inputs);
  const Window window = window_of(call, 5, 2, input.sizes, filters);
  const Dims sizes = {input.sizes[0], filters.groups * filters.group_outputs,
                      window_count(window.vertical), window_count(window.horizontal)};
  const DType packed = call.tensor(1).dtype;
  require(
      is_floating(packed) || (!filters.is_depthwise() && filters.group_inputs % simd::kQuad == 0),
      "these filters cannot be quantized");
  activation_at(call, 9);
  shape_fused_layer(call, sizes, packed_filter_sizes(filters, packed), "packed weight");
}

void fused_convolution(const Call& call) {
  if (call.result().numel() == 0) return;
  Workspace& workspace = call.workspace();
  const Tensor& input = call.tensor(0);
  const Filters filters(call.integers(2), call.integer(8));
  simd::Epilogue epilogue = activation_at(call, 9);
  epilogue.bias = staged_floats(workspace, call.optional_tensor(3));
  if (const Tensor* residual = call.optional_tensor(4)) {
    epilogue.residual = floats_of(staged(workspace, as_pixels(*residual)));
    epilogue.residual_stride = residual->sizes[1];
  }
  convolve(workspace, filters, window_of(call, 5, 2, input.sizes, filters), input, call.tensor(1),
           epilogue, call.result());
}

}  // namespace

void tune_convolution(OperatorTable& table) {
  using namespace traits;
  table.tune("aten::convolution.out", tuned_convolution);
  table.group(kMove).add({"etlens::pack_convolution.out", "default",
                          "Tensor weight, int groups -> Tensor", pack_convolution_shape,
                          pack_convolution});
  table.group(kConvolution.with(etlens::Layout::ChannelsLast).with(&Traits::takes_any_strides))
      .add({"etlens::convolution.out", "default",
            "Tensor input, Tensor packed, int[] weight_size, Tensor? bias, Tensor? residual, "
            "int[] stride, int[] padding, int[] dilation, int groups, int activation, float min, "
            "float max -> Tensor",
            fused_convolution_shape, fused_convolution});
}

}  // namespace etlens::tuned
