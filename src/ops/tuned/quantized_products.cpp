// Linear layers and convolutions with quantized weights.
#include <etlens/ops/families.h>
#include <etlens/ops/tuned/copies.h>
#include <etlens/ops/tuned/dispatch.h>
#include <etlens/ops/tuned/filters.h>
#include <etlens/ops/tuned/fused_checks.h>
#include <etlens/ops/tuned/panels.h>
#include <etlens/ops/tuned/quantized.h>
#include <etlens/ops/views.h>

namespace etlens::tuned {
namespace {

using simd::kQuad;
using simd::LevelProduct;
using simd::Scaling;

// Every operator here starts with these, and ends with settings for its result.
enum ProductArgument : size_t { kInput, kPacked, kWeightSize, kBias };
constexpr size_t kAfterLinear = 4;
constexpr size_t kAfterConvolution = 9;

// A matrix for each group, of which each takes the next part of the input's rows.
struct LevelMatrices {
  DType dtype;
  int64_t depth;
  int64_t groups = 1;
  int64_t left_step = 0;
};

// `whole` has all rows, the first panel, and the columns of one group.
void multiply_levels(Workspace& workspace, const LevelProduct& whole, const LevelMatrices& right) {
  const simd::IntegerKernels& kernels = integer_kernels();
  const auto multiply = right.dtype == DType::Int8 ? kernels.multiply_int8 : kernels.multiply_int4;
  const int64_t panel_size = panel_bytes(right.dtype, right.depth);
  const int64_t result_size = whole.row_scalings != nullptr ? sizeof(float) : 1;
  const Blocking blocking(workspace, {right.groups, whole.left.count, right.depth, whole.columns},
                          kernels.tile_rows, /*copies_panels=*/false);
  workspace.threads().run(blocking.count(), [&](int64_t task, int64_t) {
    const Block block = blocking.at(task);
    LevelProduct part = whole;
    part.left = rows_in(whole.left, block.rows);
    part.left.data += block.batch * right.left_step;
    if (part.row_scalings != nullptr) part.row_scalings += block.rows.begin;
    for (int64_t panel = block.panels.begin; panel < block.panels.end; ++panel) {
      const int64_t column = block.batch * whole.columns + panel * kPanelWidth;
      part.columns = std::min(kPanelWidth, whole.columns - panel * kPanelWidth);
      part.panel = static_cast<const std::byte*>(whole.panel) +
                   (block.batch * panel_count(whole.columns) + panel) * panel_size;
      if (whole.bias != nullptr) part.bias = static_cast<const int32_t*>(whole.bias) + column;
      part.result = static_cast<std::byte*>(whole.result) +
                    (block.rows.begin * whole.result_stride + column) * result_size;
      multiply(part);
    }
  });
}

// The input as int8. A float one is quantized in `count` equal tokens, each with its own scaling.
struct QuantizedInput {
  QuantizedInput(const Call& call, int64_t count) : levels(call.tensor(kInput)) {
    if (levels.dtype == DType::Int8) return;
    Workspace& workspace = call.workspace();
    const float* reals = staged_floats(workspace, &levels);
    levels = scratch_tensor(workspace, DType::Int8, levels.sizes);
    scalings = workspace.scratch<Scaling>(count);
    const int64_t size = levels.numel() / count;
    parallel_for(workspace, count, 2 * size, [&](int64_t token) {
      scalings[token] = integer_kernels().quantize_dynamically(
          reals + token * size, levels_of(levels) + token * size, size);
    });
  }

  Tensor levels;
  std::span<Scaling> scalings;
};

// All but the left and the result. The settings for the result start at the argument `index`.
LevelProduct product_of(const Call& call, size_t index, int64_t columns) {
  Workspace& workspace = call.workspace();
  const Tensor* bias = call.optional_tensor(kBias);
  LevelProduct product{.panel = staged_panels(workspace, call.tensor(kPacked)),
                       .columns = columns,
                       .bias = bias != nullptr ? staged(workspace, *bias).data : nullptr,
                       .result_stride = call.result().sizes.back()};
  if (call.tensor(kInput).dtype == DType::Int8) {
    product.input_zero_point = level_at(call, index);
    product.range = level_range_at(call, index + 1);
  } else {
    product.min = static_cast<float>(call.real(index));
    product.max = static_cast<float>(call.real(index + 1));
  }
  return product;
}

// `dtype` is that of the input and the result.
void shape_product(const Call& call, DType dtype, const Dims& sizes, const Dims& packed_sizes) {
  require_dtype(&call.tensor(kInput), dtype, "input");
  layers::require_sizes(&call.tensor(kPacked), packed_sizes, "packed weight");
  layers::require_sizes(call.optional_tensor(kBias), {sizes.back()}, "bias");
  require_dtype(call.optional_tensor(kBias), dtype == DType::Int8 ? DType::Int32 : dtype, "bias");
  shape_result_as(call, dtype, sizes);
}

template <DType kDtype>
void quantized_linear_shape(const Call& call) {
  const Tensor& packed = call.tensor(kPacked);
  if (kDtype == DType::Int8 || packed.dtype != DType::UInt8) {
    require_dtype(&packed, DType::Int8, "packed weight");
  }
  const Dims weight = call.integers(kWeightSize);
  Dims sizes = call.tensor(kInput).sizes;
  if (weight.size() != 2 || sizes.empty() || sizes.back() != weight[1]) {
    fail("it cannot apply a weight of the shape {} to {}", to_string(weight),
         type_string(call.tensor(kInput)));
  }
  sizes.back() = layers::bounded(weight[0], 1, "number of outputs");
  const int64_t depth = layers::bounded(weight[1], 1, "number of inputs");
  shape_product(call, kDtype, sizes, packed_matrix_sizes(packed.dtype, depth, weight[0]));
}

// For a contiguous tensor whose last dimension is whole quads. The result counts in words.
Tensor staged_quads(Workspace& workspace, const Tensor& levels) {
  const simd::IntegerKernels& kernels = integer_kernels();
  Dims sizes = levels.sizes;
  sizes.back() = sizes.back() / kQuad * kernels.words_per_quad;
  Tensor words = scratch_tensor(workspace, DType::Float32, sizes);
  parallel_ranges(workspace, levels.numel() / kQuad, 1, [&](Range quads) {
    kernels.stage_quads(levels_of(levels) + quads.begin * kQuad, quads.size(),
                        floats_of(words) + quads.begin * kernels.words_per_quad);
  });
  return words;
}

simd::Rows rows_for_int8(Workspace& workspace, Tensor levels, int64_t rows) {
  if (Dims sizes = levels.sizes; sizes.back() % kQuad != 0) {
    sizes.back() = align_up(sizes.back(), kQuad);
    const Tensor padded = scratch_tensor(workspace, DType::Int8, sizes);
    copy_padded(workspace, padded, levels, Dims::filled(sizes.size(), 0), int64_t{0});
    levels = padded;
  }
  const Tensor words = staged_quads(workspace, staged(workspace, levels));
  return {floats_of(words), rows, words.sizes.back(), words.sizes.back()};
}

simd::Rows rows_for_int4(Workspace& workspace, const Tensor& levels, int64_t rows) {
  const int64_t depth = levels.sizes.back();
  const int64_t count = ceil_divide(depth, simd::kBlock);
  simd::StagedBlock* const blocks = workspace.scratch<simd::StagedBlock>(rows * count).data();
  parallel_for(workspace, rows, depth, [&](int64_t row) {
    integer_kernels().stage_blocks(levels_of(levels) + row * depth, depth, blocks + row * count);
  });
  const auto words = static_cast<int64_t>(count * sizeof *blocks / sizeof(float));
  return {reinterpret_cast<const float*>(blocks), rows, words, words};
}

void quantized_linear(const Call& call) {
  if (call.result().numel() == 0) return;
  Workspace& workspace = call.workspace();
  const LevelMatrices right{call.tensor(kPacked).dtype, call.tensor(kInput).sizes.back()};
  const int64_t rows = call.tensor(kInput).numel() / right.depth;
  const QuantizedInput input(call, rows);
  LevelProduct product = product_of(call, kAfterLinear, call.result().sizes.back());
  product.row_scalings = input.scalings.data();
  product.left = right.dtype == DType::Int8 ? rows_for_int8(workspace, input.levels, rows)
                                            : rows_for_int4(workspace, input.levels, rows);
  write_staged(workspace, call.result(), Layout::Contiguous, [&](const Tensor& target) {
    product.result = target.data;
    multiply_levels(workspace, product, right);
  });
}

void weight_only_linear(const Call& call) {
  if (call.result().numel() == 0) return;
  Workspace& workspace = call.workspace();
  const Tensor& input = call.tensor(kInput);
  const int64_t depth = input.sizes.back();
  const int64_t columns = call.result().sizes.back();
  const simd::Epilogue epilogue{.bias = staged_floats(workspace, call.optional_tensor(kBias)),
                                .activation = Activation::Clamp,
                                .min = static_cast<float>(call.real(kAfterLinear)),
                                .max = static_cast<float>(call.real(kAfterLinear + 1))};
  write_staged(workspace, call.result(), Layout::Contiguous, [&](const Tensor& target) {
    multiply(workspace,
             {.left = {staged_floats(workspace, &input), input.numel() / depth, depth, depth},
              .right = {.rows = depth, .columns = columns},
              .panels = panels_of(workspace, call.tensor(kPacked)),
              .result = floats_of(target),
              .result_stride = columns,
              .epilogue = epilogue});
  });
}

// A depthwise convolution sums in float, which is exact for up to this many products of levels.
bool sums_in_float(const Filters& filters) {
  constexpr int64_t kMostTaps = 512;
  return filters.is_depthwise() && filters.depth() <= kMostTaps;
}

Filters filters_of(const Dims& sizes, int64_t groups) {
  require(sizes.size() == 4, "a weight of the shape {} holds no 2-D filters", to_string(sizes));
  return {{sizes[0], sizes[3], sizes[1], sizes[2]}, groups};
}

// The checked settings of a call.
struct LevelConvolution {
  explicit LevelConvolution(const Call& call)
      : filters(filters_of(call.integers(kWeightSize), call.integer(7))),
        spread(layers::per_axis(call, 8, 2, 1, "spread")),
        window(call, 4, spread_sizes(call.tensor(kInput)), {filters.height, filters.width}) {}

  Dims spread_sizes(const Tensor& image) const {
    layers::require_rank(image, 4, "input");
    Dims sizes = image.sizes;
    for (size_t axis = 0; axis < 2; ++axis) {
      sizes[axis + 1] =
          (layers::bounded(sizes[axis + 1], 1, "input's size") - 1) * spread[axis] + 1;
    }
    return sizes;
  }

  int64_t quad_depth() const {
    return filters.height * filters.width * align_up(filters.group_inputs, kQuad);
  }

  Filters filters;
  Dims spread;
  PaddedWindow window;
};

template <DType kDtype>
void quantized_convolution_shape(const Call& call) {
  const LevelConvolution convolution(call);
  const Filters& filters = convolution.filters;
  const Dims& image = call.tensor(kInput).sizes;
  require(image[3] == filters.groups * filters.group_inputs,
          "its input has {} channels, but should have {}", image[3],
          filters.groups * filters.group_inputs);
  Dims packed = packed_matrix_sizes(DType::Int8, convolution.quad_depth(), filters.group_outputs);
  packed.insert(0, filters.groups);
  const bool has_floats = kDtype == DType::Int8 && sums_in_float(filters);
  if (has_floats) packed = {filters.depth() + 1, filters.groups};
  require_dtype(&call.tensor(kPacked), has_floats ? DType::Float32 : DType::Int8, "packed weight");
  const Dims& windows = convolution.window.counts;
  shape_product(call, kDtype,
                {image[0], windows[0], windows[1], filters.groups * filters.group_outputs}, packed);
}

// With its padding and its gaps, which hold the zero point, and with whole quads in each group.
Tensor padded_levels(Workspace& workspace, const LevelConvolution& convolution,
                     const QuantizedInput& input, int32_t zero_point) {
  const Filters& filters = convolution.filters;
  const PaddedWindow& window = convolution.window;
  const Tensor& image = input.levels;
  const int64_t group_size = align_up(filters.group_inputs, kQuad);
  const Dims sizes = {image.sizes[0], window.padded[0], window.padded[1],
                      filters.groups * group_size};
  if (sizes == image.sizes) return staged(workspace, image);
  Tensor padded = scratch_tensor(workspace, DType::Int8, sizes);
  for (int64_t batch = 0; batch < sizes[0]; ++batch) {
    std::fill_n(levels_of(padded) + batch * padded.strides[0], padded.strides[0],
                input.scalings.empty() ? zero_point : input.scalings[batch].zero_point);
  }
  const auto by_group = [&](Tensor pixels, int64_t step) {
    pixels.sizes.back() = filters.group_inputs;
    pixels.sizes.insert(3, filters.groups);
    pixels.strides.insert(3, step * pixels.strides.back());
    return pixels;
  };
  const Dims& spread = convolution.spread;
  const Tensor lines = narrowed(padded, 1, window.vertical.padding, image.sizes[1], spread[0]);
  const Tensor pixels = narrowed(lines, 2, window.horizontal.padding, image.sizes[2], spread[1]);
  copy(workspace, by_group(pixels, group_size), by_group(image, filters.group_inputs));
  return padded;
}

void convolve_levels(Workspace& workspace, const LevelConvolution& convolution,
                     const QuantizedInput& input, LevelProduct product, const Tensor& result) {
  const Tensor words = staged_quads(
      workspace, padded_levels(workspace, convolution, input, product.input_zero_point));
  Filters in_words = convolution.filters;
  in_words.group_inputs = words.sizes[3] / in_words.groups;
  product.left = patches_of(workspace, in_words, convolution.window, words, result.sizes);
  product.result = result.data;
  if (!input.scalings.empty()) {
    Scaling* next = workspace.scratch<Scaling>(product.left.count).data();
    product.row_scalings = next;
    for (const Scaling& image : input.scalings) {
      next = std::fill_n(next, result.sizes[1] * result.sizes[2], image);
    }
  }
  multiply_levels(workspace, product,
                  {DType::Int8, convolution.quad_depth(), in_words.groups, in_words.group_inputs});
}

// A band of the result at a time, so that the floats under it stay in the cache.
void convolve_levels_depthwise(Workspace& workspace, const Window& window, const Tensor& image,
                               const LevelProduct& product, const Tensor& result) {
  constexpr int64_t kBandFloats = 48 * 1024;
  const simd::IntegerKernels& integers = integer_kernels();
  const simd::WindowAxis& down = window.vertical;
  const int64_t height = result.sizes[1];
  const int64_t channels = result.sizes[3];
  const int64_t line = image.sizes[2] * channels;
  const int64_t row_size = result.sizes[2] * channels;
  const int64_t tasks = task_count(workspace, 2.0 * static_cast<double>(result.numel()));
  const int64_t band_rows =
      std::max<int64_t>(4, std::min(kBandFloats / line / down.stride, ceil_divide(height, tasks)));
  const int64_t bands = ceil_divide(height, band_rows);
  const int64_t reach = (down.taps - 1) * down.dilation + 1;
  const int64_t room =
      std::min(down.extent, (band_rows - 1) * down.stride + reach) * line + row_size;
  float* const rooms =
      workspace.scratch<float>(checked_multiply(room, workspace.threads().size())).data();
  const auto* weights = static_cast<const float*>(product.panel);
  const float* scales = weights + down.taps * window.horizontal.taps * channels;

  workspace.threads().run(result.sizes[0] * bands, [&](int64_t task, int64_t thread) {
    const int64_t batch = task / bands;
    const Range rows = Range::share(height, task % bands, bands);
    const auto line_at = [&](int64_t y, int64_t offset) {
      return std::clamp<int64_t>(y * down.stride - down.padding + offset, 0, down.extent);
    };
    const Range lines{line_at(rows.begin, 0), line_at(rows.end - 1, reach)};
    float* const sums = rooms + thread * room;
    integers.dequantize(levels_of(image) + (batch * down.extent + lines.begin) * line, true,
                        {1, product.input_zero_point}, sums + row_size, lines.size() * line);
    simd::WindowRow row{sums + row_size, down, window.horizontal, channels, 0,
                        result.sizes[2], sums};
    row.vertical.extent = lines.size();
    row.vertical.padding += lines.begin;
    for (row.y = rows.begin; row.y < rows.end; ++row.y) {
      kernels().convolve_depthwise(row, weights, {});
      integers.requantize(sums, static_cast<const int32_t*>(product.bias), scales, product.range,
                          levels_of(result) + (batch * height + row.y) * row_size, row.width,
                          channels);
    }
  });
}

void quantized_convolution(const Call& call) {
  if (call.result().numel() == 0) return;
  Workspace& workspace = call.workspace();
  const LevelConvolution convolution(call);
  const QuantizedInput input(call, call.result().sizes[0]);
  const LevelProduct product =
      product_of(call, kAfterConvolution, convolution.filters.group_outputs);
  write_staged(workspace, call.result(), Layout::Contiguous, [&](const Tensor& target) {
    if (call.tensor(kPacked).dtype == DType::Int8) {
      return convolve_levels(workspace, convolution, input, product, target);
    }
    Tensor image = input.levels;
    if (const Dims sizes = convolution.spread_sizes(image); sizes != image.sizes) {
      image = scratch_tensor(workspace, DType::Int8, sizes);
      fill(workspace, image, int64_t{product.input_zero_point});
      const Tensor lines = narrowed(image, 1, 0, input.levels.sizes[1], convolution.spread[0]);
      copy(workspace, narrowed(lines, 2, 0, input.levels.sizes[2], convolution.spread[1]),
           input.levels);
    }
    convolve_levels_depthwise(workspace, convolution.window, staged(workspace, image), product,
                              target);
  });
}

void round_tokens_shape(const Call& call) {
  require_float(&call.tensor(kInput), "input");
  layers::bounded(call.integer(1), 1, "number of dimensions in a token");
  shape_result_as(call, DType::Float32, call.tensor(kInput).sizes);
}

void round_tokens(const Call& call) {
  const Tensor& result = call.result();
  if (result.numel() == 0) return;
  const size_t token_rank = std::min<size_t>(call.integer(1), result.rank());
  const int64_t size = layers::count_from(result.sizes, result.rank() - token_rank);
  const QuantizedInput input(call, result.numel() / size);
  write_staged(call.workspace(), result, Layout::Contiguous, [&](const Tensor& target) {
    parallel_for(call.workspace(), std::ssize(input.scalings), size, [&](int64_t token) {
      integer_kernels().dequantize(levels_of(input.levels) + token * size, true,
                                   input.scalings[token], floats_of(target) + token * size, size);
    });
  });
}

}  // namespace

// Depthwise filters are a row of floats for each tap, and then a row of scales.
Tensor pack_static_filters(const Tensor& levels, std::span<const float> scales, int64_t groups) {
  const Filters filters = filters_of(levels.sizes, groups);
  if (!sums_in_float(filters)) return pack_int8(levels, scales, groups);
  Workspace workspace;
  Tensor packed = Tensor::zeros(DType::Float32, {filters.depth() + 1, groups});
  const Tensor taps = narrowed(packed, 0, 0, filters.depth());
  copy(workspace, taps.reshaped({filters.height, filters.width, groups}),
       permuted(selected(levels, 3, 0), {1, 2, 0}));
  std::ranges::copy(scales, floats_of(packed) + taps.numel());
  return packed;
}

#define ETLENS_WEIGHTED "Tensor input, Tensor packed, int[] weight_size, Tensor? bias, "
#define ETLENS_WINDOWED "int[] stride, int[] padding, int[] dilation, int groups, int[] spread, "
#define ETLENS_TO_LEVELS "int input_zero_point, int[] range -> Tensor"
#define ETLENS_TO_FLOATS "float min, float max -> Tensor"

void add_quantized_products(OperatorTable& table) {
  using namespace traits;
  using enum DType;
  table.group(kProduct).add({
      {"etlens::integer_linear.out", "default", ETLENS_WEIGHTED ETLENS_TO_LEVELS,
       quantized_linear_shape<Int8>, quantized_linear},
      {"etlens::dynamic_linear.out", "default", ETLENS_WEIGHTED ETLENS_TO_FLOATS,
       quantized_linear_shape<Float32>, quantized_linear},
      {"etlens::weight_only_linear.out", "default", ETLENS_WEIGHTED ETLENS_TO_FLOATS,
       quantized_linear_shape<Float32>, weight_only_linear},
  });
  table.group(kConvolution.with(&Traits::takes_any_strides))
      .add({
          {"etlens::integer_convolution.out", "default",
           ETLENS_WEIGHTED ETLENS_WINDOWED ETLENS_TO_LEVELS, quantized_convolution_shape<Int8>,
           quantized_convolution},
          {"etlens::dynamic_convolution.out", "default",
           ETLENS_WEIGHTED ETLENS_WINDOWED ETLENS_TO_FLOATS, quantized_convolution_shape<Float32>,
           quantized_convolution},
      });
  table.group(kOther.with(Rounding::Quantizing))
      .add({"etlens::round_tokens.out", "default", "Tensor input, int token_dims -> Tensor",
            round_tokens_shape, round_tokens});
}

#undef ETLENS_WEIGHTED
#undef ETLENS_WINDOWED
#undef ETLENS_TO_LEVELS
#undef ETLENS_TO_FLOATS

}  // namespace etlens::tuned
