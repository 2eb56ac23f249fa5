// The int8 operators of ExecuTorch's Cortex-M library, with the arithmetic of its Python
// references. Each result is a sum in int32, times a multiplier of 31 bits and a power of two.
#include <cmath>

#include <etlens/ops/common_traits.h>
#include <etlens/ops/elements.h>
#include <etlens/ops/families.h>
#include <etlens/ops/layers/dense.h>
#include <etlens/ops/layers/shapes.h>
#include <etlens/ops/views.h>

namespace etlens::layers {
namespace cortex_m {
namespace {

// The product rounds a half up, and a shift to the right then rounds a half away from zero.
int64_t requantize(int64_t sum, int64_t multiplier, int64_t shift) {
  require(shift >= -62 && shift <= 31, "its shift of {} is out of range", shift);
  const int64_t raised = multiply_add(sum, int64_t{1} << std::max<int64_t>(shift, 0), int64_t{0});
  const int64_t product = multiply_add(raised, multiplier, int64_t{1} << 30) >> 31;
  if (shift >= 0) return static_cast<int32_t>(product);
  const int64_t half = (int64_t{1} << (-shift - 1)) - (product < 0 ? 1 : 0);
  return static_cast<int32_t>((product + half) >> -shift);
}

// Arguments are int32 on the device.
int64_t number(const Call& call, size_t index) { return static_cast<int32_t>(call.integer(index)); }

int64_t clamped(int64_t level, int64_t least = INT8_MIN, int64_t most = INT8_MAX) {
  return std::min(std::max(level, least), most);
}

std::span<int64_t> with_offset(const Call& call, const Tensor& levels, int64_t offset) {
  const std::span<int64_t> numbers = dense<int64_t>(call, levels);
  for (int64_t& level : numbers) level = static_cast<int32_t>(level) + offset;
  return numbers;
}

template <size_t kOther>
void binary_shape(const Call& call) {
  call.shape_result(0, call.tensor(0).dtype,
                    broadcast_sizes(call.tensor(0).sizes, call.tensor(kOther).sizes));
}

// Each operand is followed by its zero point, which `combine` gets it without.
template <class Combine>
void combine_levels(const Call& call, size_t other, Combine combine) {
  const auto operand = [&](size_t index) {
    return with_offset(call, broadcast_to(call.tensor(index), call.result().sizes),
                       -number(call, index + 1));
  };
  const std::span<int64_t> firsts = operand(0);
  const std::span<int64_t> seconds = operand(other);
  for (size_t i = 0; i < firsts.size(); ++i) firsts[i] = combine(firsts[i], seconds[i]);
  write_dense(call.result(), 0, firsts);
}

void add_kernel(const Call& call) {
  constexpr int64_t kHeadroom = 1 << 20;
  combine_levels(call, 4, [&](int64_t a, int64_t b) {
    const int64_t sum = requantize(a * kHeadroom, number(call, 2), number(call, 3)) +
                        requantize(b * kHeadroom, number(call, 6), number(call, 7));
    return clamped(requantize(sum, number(call, 9), number(call, 10)) + number(call, 8),
                   number(call, 11), number(call, 12));
  });
}

void multiply_kernel(const Call& call) {
  combine_levels(call, 2, [&](int64_t a, int64_t b) {
    const int64_t product = multiply_add(a, b, int64_t{0});
    return clamped(requantize(product, number(call, 5), number(call, 6)) + number(call, 4));
  });
}

void divide_kernel(const Call& call) {
  const float most = call.result().dtype == DType::Int16 ? INT16_MAX : INT8_MAX;
  combine_levels(call, 2, [&](int64_t a, int64_t b) {
    const float quotient = b != 0 ? static_cast<float>(a) / static_cast<float>(b) : 0;
    const float level = std::rint(quotient * static_cast<float>(call.real(5))) +
                        static_cast<float>(number(call, 4));
    return truncate_to_integer(std::clamp(level, -most - 1, most));
  });
}

void levels_shape(const Call& call) { call.shape_result(0, DType::Int8, call.tensor(0).sizes); }
void reals_shape(const Call& call) { call.shape_result(0, DType::Float32, call.tensor(0).sizes); }

void activation_shape(const Call& call) {
  require_count(&call.tensor(1), 256, "table");
  levels_shape(call);
}

void activation_kernel(const Call& call) {
  const std::span<int64_t> table = dense<int64_t>(call, call.tensor(1));
  const std::span<int64_t> levels = dense<int64_t>(call, call.tensor(0));
  for (int64_t& level : levels) level = table[static_cast<int8_t>(level) + 128];
  write_dense(call.result(), 0, levels);
}

void softmax_shape(const Call& call) {
  existing_dim(call.integer(1), call.tensor(0).rank());
  levels_shape(call);
}

// A result of 1 would be 256 steps. The input's scale comes with 26 more bits.
void softmax_kernel(const Call& call) {
  const size_t last = call.tensor(0).rank() - 1;
  const size_t dim = existing_dim(call.integer(1), last + 1);
  const auto shift = static_cast<int>(std::clamp<int64_t>(call.integer(5), -99, 99));
  const auto scale = static_cast<float>(std::ldexp(call.real(4), shift - 31 - 26));
  const std::span<double> numbers = dense<double>(call, transposed(call.tensor(0), dim, last));
  for (double& x : numbers) x = static_cast<float>(x - call.real(2)) * scale;
  const auto width = static_cast<size_t>(call.tensor(0).sizes[dim]);
  for (size_t row = 0; row < numbers.size(); row += width)
    apply_softmax(numbers.subspan(row, width));
  for (double& x : numbers)
    x = std::clamp<double>(std::rint(static_cast<float>(x) * 256) + call.real(3), INT8_MIN,
                           INT8_MAX);
  write_dense(transposed(call.result(), dim, last), 0, numbers);
}

void linear_shape(const Call& call) {
  const Tensor& weights = call.tensor(1);
  require_rank(weights, 2, "weight");
  Dims sizes = call.tensor(0).sizes;
  require(!sizes.empty() && sizes.back() == weights.sizes[1],
          "its input {} does not fit its weight {}", type_string(call.tensor(0)),
          type_string(weights));
  require_count(call.optional_tensor(call.is_none(3) ? 2 : 3), weights.sizes[0], "bias");
  sizes.back() = weights.sizes[0];
  call.shape_result(0, DType::Int8, sizes);
}

// A kernel sum has the bias, and the part of each sum that comes from the input's offset.
void linear_kernel(const Call& call) {
  const bool has_sums = !call.is_none(3);
  const int64_t columns = call.tensor(1).sizes[0];
  const int64_t depth = call.tensor(1).sizes[1];
  const std::span<int64_t> inputs =
      with_offset(call, call.tensor(0), has_sums ? 0 : number(call, 4));
  const std::span<int64_t> weights = with_offset(call, call.tensor(1), number(call, 5));
  const std::span<int64_t> biases =
      dense_or<int64_t>(call, call.optional_tensor(has_sums ? 3 : 2), columns, 0);
  const std::span<int64_t> levels = call.workspace().scratch<int64_t>(call.result().numel());
  for (int64_t i = 0; i < std::ssize(levels); ++i) {
    const int64_t sum = dot(inputs.data() + i / columns * depth,
                            weights.data() + i % columns * depth, depth, biases[i % columns]);
    levels[i] =
        clamped(requantize(sum, call.integer_item(7, 0), call.integer_item(8, 0)) + number(call, 6),
                number(call, 10), number(call, 9));
  }
  write_dense(call.result(), 0, levels);
}

void batch_product_shape(const Call& call) {
  const Tensor& left = call.tensor(0);
  const Tensor& right = call.tensor(2);
  require_rank(left, 3, "left operand");
  require_rank(right, 3, "right operand");
  require_sizes(&right, {left.sizes[0], right.sizes[1], left.sizes[2]}, "right operand");
  call.shape_result(0, DType::Int8, {left.sizes[0], left.sizes[1], right.sizes[1]});
}

void batch_product_kernel(const Call& call) {
  const std::span<int64_t> left = with_offset(call, call.tensor(0), number(call, 1));
  const std::span<int64_t> right = with_offset(call, call.tensor(2), number(call, 3));
  const Dims& sizes = call.result().sizes;
  const int64_t depth = call.tensor(0).sizes[2];
  for_each_index(sizes, [&](const Dims& at) {
    const int64_t sum = dot(left.data() + (at[0] * sizes[1] + at[1]) * depth,
                            right.data() + (at[0] * sizes[2] + at[2]) * depth, depth);
    store(call.result(), offset_of(call.result(), at),
          clamped(requantize(sum, number(call, 5), number(call, 6)) + number(call, 4)));
  });
}

// The amounts are for four dimensions, in the order in which they lie in memory.
Dims pad_amounts(const Call& call, size_t index) {
  const Tensor& x = call.tensor(0);
  const Dims given = call.integers(index);
  require(given.size() == 4 && x.rank() <= 4, "it pads up to 4 dimensions, by 4 amounts");
  for (const int64_t amount : given) bounded(amount, 0, "padding");
  const bool is_channels_last = x.rank() == 4 && (x.sizes[1] == 1 || x.strides[1] == 1);
  if (is_channels_last) return {given[0], given[3], given[1], given[2]};
  return Dims::of(std::span(given.begin(), given.end()).last(x.rank()));
}

void pad_shape(const Call& call) {
  Dims sizes = call.tensor(0).sizes;
  const Dims before = pad_amounts(call, 1);
  const Dims after = pad_amounts(call, 2);
  for (size_t dim = 0; dim < sizes.size(); ++dim) sizes[dim] += before[dim] + after[dim];
  call.shape_result(0, call.tensor(0).dtype, sizes);
}

void pad_kernel(const Call& call) {
  fill_elements(call.result(), call.integer(3));
  const Dims before = pad_amounts(call, 1);
  Tensor inside = call.result();
  for (size_t dim = 0; dim < before.size(); ++dim)
    inside = narrowed(inside, dim, before[dim], call.tensor(0).sizes[dim]);
  copy_elements(inside, call.tensor(0));
}

// Each operator on images has two forms: one with PyTorch's order of sizes, and one with NHWC.
enum class Sizes { Nchw, Nhwc };

template <Sizes kSizes>
Tensor as_nhwc(const Tensor& image) {
  require_rank(image, 4, "image");
  return kSizes == Sizes::Nhwc ? image : permuted(image, {0, 2, 3, 1});
}

struct Window {
  std::array<Axis, 2> axes;
  int64_t channels = 0;  // Of the result.
  bool is_transposed = false;

  // The position in the input that a tap reads for a position in the result, if there is one.
  std::optional<int64_t> source(size_t dim, int64_t position, int64_t tap) const {
    const Axis& axis = axes[dim];
    const int64_t spread = position + axis.padding - tap * axis.dilation;
    if (is_transposed && spread % axis.stride != 0) return std::nullopt;
    const int64_t at = is_transposed ? spread / axis.stride
                                     : position * axis.stride - axis.padding + tap * axis.dilation;
    return at >= 0 && at < axis.input ? std::optional(at) : std::nullopt;
  }

  // Calls `visit(pixel of the input, tap)` for the result's element at `at`. Both count row by row.
  template <class Visit>
  void for_each_tap(const Dims& at, Visit visit) const {
    for (int64_t i = 0; i < axes[0].kernel; ++i) {
      const std::optional<int64_t> y = source(0, at[1], i);
      for (int64_t j = 0; y && j < axes[1].kernel; ++j) {
        if (const std::optional<int64_t> x = source(1, at[2], j))
          visit((at[0] * axes[0].input + *y) * axes[1].input + *x, i * axes[1].kernel + j);
      }
    }
  }
};

using WindowRule = Window (*)(const Call& call, const Tensor& image);

template <Sizes kSizes, WindowRule kRule>
void window_shape(const Call& call) {
  const Tensor image = as_nhwc<kSizes>(call.tensor(0));
  const Window window = kRule(call, image);
  Dims sizes = {image.sizes[0], window.axes[0].output, window.axes[1].output};
  require(sizes[1] > 0 && sizes[2] > 0, "its window does not fit into {}",
          type_string(call.tensor(0)));
  sizes.insert(kSizes == Sizes::Nhwc ? 3 : 1, window.channels);
  call.shape_result(0, DType::Int8, sizes);
}

enum class Filter { Dense, Depthwise, Transposed };

// The position of a convolution's input_offset, which the rest of its quantization follows.
constexpr size_t offsets_at(Filter filter) { return filter == Filter::Dense ? 6 : 7; }

// A filter is OHWI, but a depthwise one is 1HWO. Four paddings are top, left, bottom and right.
template <Filter kFilter>
Window convolution_window(const Call& call, const Tensor& image) {
  const Tensor& filter = call.tensor(1);
  require_rank(filter, 4, "weight");
  constexpr bool kIsTransposed = kFilter == Filter::Transposed;
  Window window{.channels = filter.sizes[kFilter == Filter::Depthwise ? 3 : 0],
                .is_transposed = kIsTransposed};
  const int64_t depth = filter.sizes[kFilter == Filter::Depthwise ? 0 : 3];
  require(depth > 0 && image.sizes[3] >= depth && image.sizes[3] % depth == 0 &&
              window.channels % (image.sizes[3] / depth) == 0,
          "its input {} does not fit its weight {}", type_string(call.tensor(0)),
          type_string(filter));
  require_count(call.optional_tensor(2), window.channels, "bias");
  for (const size_t index : {offsets_at(kFilter) + 2, offsets_at(kFilter) + 3})
    require(call.tensor(index).numel() >= window.channels, "it has too few multipliers or shifts");
  const Dims strides = per_axis(call, 3, 2, 1, "stride");
  const Dims padding = per_axis(call, 4, call.list_size(4) == 4 ? 4 : 2, 0, "padding");
  const Dims dilations = per_axis(call, kIsTransposed ? 6 : 5, 2, 1, "dilation");
  for (size_t dim = 0; dim < 2; ++dim) {
    Axis& axis = window.axes[dim] = {image.sizes[dim + 1],
                                     0,
                                     bounded(filter.sizes[dim + 1], 1, "kernel"),
                                     strides[dim],
                                     padding[dim],
                                     dilations[dim]};
    const int64_t padded = padding[dim] + padding[padding.size() - 2 + dim];
    const int64_t room = axis.input + padded - axis.extent();
    axis.output = kIsTransposed ? (axis.input - 1) * axis.stride - padded + axis.extent() +
                                      per_axis(call, 5, 2, 0, "output padding")[dim]
                  : room < 0 ? 0
                             : room / axis.stride + 1;
  }
  return window;
}

template <Sizes kSizes, Filter kFilter>
void convolution_kernel(const Call& call) {
  constexpr size_t kOffsets = offsets_at(kFilter);
  const Tensor image = as_nhwc<kSizes>(call.tensor(0));
  const Tensor result = as_nhwc<kSizes>(call.result());
  const Window window = convolution_window<kFilter>(call, image);
  const Tensor filter =
      kFilter == Filter::Depthwise ? transposed(call.tensor(1), 0, 3) : call.tensor(1);
  const std::span<int64_t> inputs = with_offset(call, image, number(call, kOffsets));
  const std::span<int64_t> weights = dense<int64_t>(call, filter);
  const std::span<int64_t> biases =
      dense_or<int64_t>(call, call.optional_tensor(2), window.channels, 0);
  const std::span<int64_t> multipliers = dense<int64_t>(call, call.tensor(kOffsets + 2));
  const std::span<int64_t> shifts = dense<int64_t>(call, call.tensor(kOffsets + 3));
  const int64_t depth = filter.sizes[3];
  const int64_t taps = filter.sizes[1] * filter.sizes[2];
  const int64_t group_size = window.channels / (image.sizes[3] / depth);
  for_each_index(result.sizes, [&](const Dims& at) {
    const int64_t channel = at[3];
    int64_t sum = biases[channel];
    window.for_each_tap(at, [&](int64_t pixel, int64_t tap) {
      sum = dot(inputs.data() + pixel * image.sizes[3] + channel / group_size * depth,
                weights.data() + (channel * taps + tap) * depth, depth, sum);
    });
    store(
        result, offset_of(result, at),
        clamped(requantize(sum, multipliers[channel], shifts[channel]) + number(call, kOffsets + 1),
                number(call, kOffsets + 4), number(call, kOffsets + 5)));
  });
}

// Only a maximum has a dilation, before its ceil_mode.
template <bool kIsMaximum>
Window pool_window(const Call& call, const Tensor& image) {
  const Dims kernel = per_axis(call, 1, 2, 1, "kernel");
  const Dims strides = per_axis(call, 2, 2, 1, "stride");
  const Dims padding = per_axis(call, 3, 2, 0, "padding");
  const Dims dilations = kIsMaximum ? per_axis(call, 4, 2, 1, "dilation") : Dims{1, 1};
  Window window{.channels = image.sizes[3]};
  for (size_t dim = 0; dim < 2; ++dim) {
    Axis& axis = window.axes[dim] = {
        image.sizes[dim + 1], 0, kernel[dim], strides[dim], padding[dim], dilations[dim]};
    axis.output = axis.window_count(call.flag(kIsMaximum ? 5 : 4));
  }
  return window;
}

template <Sizes kSizes>
void max_pool_kernel(const Call& call) {
  const Tensor image = as_nhwc<kSizes>(call.tensor(0));
  const Tensor result = as_nhwc<kSizes>(call.result());
  const Window window = pool_window<true>(call, image);
  const std::span<int64_t> inputs = dense<int64_t>(call, image);
  for_each_index(result.sizes, [&](const Dims& at) {
    int64_t most = INT8_MIN;
    window.for_each_tap(at, [&](int64_t pixel, int64_t) {
      most = std::max(most, inputs[pixel * window.channels + at[3]]);
    });
    store(result, offset_of(result, at), clamped(most, number(call, 8), number(call, 9)));
  });
}

// The reference takes the mean of real numbers in float32, whose rounding settles each tie.
template <Sizes kSizes>
void average_pool_kernel(const Call& call) {
  const Tensor image = as_nhwc<kSizes>(call.tensor(0));
  const Tensor result = as_nhwc<kSizes>(call.result());
  const Window window = pool_window<false>(call, image);
  const auto shift = static_cast<int>(std::clamp<int64_t>(call.integer(7), -99, 99));
  const auto scale = static_cast<float>(std::ldexp(call.real(6), shift - 31));
  const std::span<double> reals = dense<double>(call, image);
  for (double& x : reals) x = static_cast<float>(x - call.real(5)) * scale;
  for_each_index(result.sizes, [&](const Dims& at) {
    float sum = 0;
    float count = 0;
    window.for_each_tap(at, [&](int64_t pixel, int64_t) {
      sum += static_cast<float>(reals[pixel * window.channels + at[3]]);
      ++count;
    });
    store(result, offset_of(result, at),
          std::clamp<double>(std::rint(sum / count / scale) + call.real(5), INT8_MIN, INT8_MAX));
  });
}

constexpr Traits kExact = traits::exact(Family::Other);
// The library computes these in integers, and so may be a step from the reference.
constexpr Traits kWithinStep = traits::kOther.with(Rounding::Quantizing);

template <Sizes kSizes>
void add_image_operators(OperatorTable& table) {
  const auto name = [](std::string_view base) {
    return format("cortex_m::quantized_{}{}.out", base, kSizes == Sizes::Nhwc ? "_nhwc" : "");
  };
  using enum Filter;
  table.group(kExact).add({
      {name("conv2d"), "default",
       "Tensor input, Tensor weight, Tensor? bias, int[] stride, int[] padding, int[] "
       "dilation, "
       "int input_offset, int output_offset, Tensor requantize_multipliers, "
       "Tensor requantize_shifts, int activation_min, int activation_max, Tensor~ scratch -> "
       "Tensor",
       window_shape<kSizes, convolution_window<Dense>>, convolution_kernel<kSizes, Dense>},
      {name("depthwise_conv2d"), "default",
       "Tensor input, Tensor weight, Tensor? bias, int[] stride, int[] padding, int[] "
       "dilation, "
       "int depth_multiplier, int input_offset, int output_offset, Tensor "
       "requantize_multipliers, "
       "Tensor requantize_shifts, int activation_min, int activation_max, Tensor~ scratch -> "
       "Tensor",
       window_shape<kSizes, convolution_window<Depthwise>>, convolution_kernel<kSizes, Depthwise>},
      {name("transpose_conv2d"), "default",
       "Tensor input, Tensor weight, Tensor? bias, int[] stride, int[] padding, "
       "int[] output_padding, int[] dilation, int input_offset, int output_offset, "
       "Tensor requantize_multipliers, Tensor requantize_shifts, int activation_min, "
       "int activation_max, Tensor~ scratch, Tensor~ output_scratch -> Tensor",
       window_shape<kSizes, convolution_window<Transposed>>,
       convolution_kernel<kSizes, Transposed>},
  });
  table.group(kExact).add({name("max_pool2d"), "default",
                           "Tensor input, int[] kernel_size, int[] stride, int[] padding, int[] "
                           "dilation, bool ceil_mode, "
                           "int input_zero_point, int output_zero_point, int activation_min, int "
                           "activation_max -> Tensor",
                           window_shape<kSizes, pool_window<true>>, max_pool_kernel<kSizes>});
  table.group(kWithinStep)
      .add({name("avg_pool2d"), "default",
            "Tensor input, int[] kernel_size, int[] stride, int[] padding, bool ceil_mode, "
            "int zero_point, int multiplier, int shift, Tensor~ scratch -> Tensor",
            window_shape<kSizes, pool_window<false>>, average_pool_kernel<kSizes>});
}

void add_operators(OperatorTable& table) {
  add_image_operators<Sizes::Nchw>(table);
  add_image_operators<Sizes::Nhwc>(table);
  table.group(kExact).add({
      {"cortex_m::quantized_add.out", "default",
       "Tensor self, int self_zero_point, int self_multiplier, int self_shift, Tensor other, "
       "int other_zero_point, int other_multiplier, int other_shift, int output_zero_point, "
       "int output_multiplier, int output_shift, int activation_min, int activation_max -> Tensor",
       binary_shape<4>, add_kernel},
      {"cortex_m::quantized_mul.out", "default",
       "Tensor self, int self_zero_point, Tensor other, int other_zero_point, int "
       "output_zero_point, "
       "int output_multiplier, int output_shift -> Tensor",
       binary_shape<2>, multiply_kernel},
      {"cortex_m::quantized_activation.out", "default", "Tensor input, Tensor lut -> Tensor",
       activation_shape, activation_kernel},
      {"cortex_m::quantized_batch_matmul.out", "default",
       "Tensor lhs, int lhs_zero_point, Tensor rhs_transposed, int rhs_zero_point, "
       "int output_zero_point, int output_multiplier, int output_shift, Tensor~ scratch -> Tensor",
       batch_product_shape, batch_product_kernel},
  });
  table.group(kExact).add(
      {"cortex_m::quantized_linear.out", "default",
       "Tensor input, Tensor weights, Tensor? bias, Tensor? kernel_sum, int input_offset, "
       "int filter_offset, int output_offset, int[] requantize_multipliers, "
       "int[] requantize_shifts, int activation_max, int activation_min -> Tensor",
       linear_shape, linear_kernel});
  table.group(kWithinStep)
      .add({
          {"cortex_m::quantized_div.out", "default",
           "Tensor self, int self_zero_point, Tensor other, int other_zero_point, "
           "int output_zero_point, float output_scale -> Tensor",
           binary_shape<2>, divide_kernel},
          {"cortex_m::softmax.out", "default",
           "Tensor input, int dim, int input_zero_point, int output_zero_point, int "
           "input_multiplier, "
           "int input_shift, int diff_min -> Tensor",
           softmax_shape, softmax_kernel},
      });
  table.group(traits::kMove.with(&Traits::reads_memory_order))
      .add({"cortex_m::pad.out", "default",
            "Tensor input, int[] pre_pad, int[] post_pad, int pad_value -> Tensor", pad_shape,
            pad_kernel});

  const auto add_like = [&](std::string_view base, std::string_view other,
                            std::string_view signature, ShapeRule shape = nullptr) {
    const Operator& same = table.at(other);
    table.group(same.traits)
        .add({format("cortex_m::{}.out", base), "default", signature,
              shape != nullptr ? shape : same.shape, same.kernel, nullptr, same.view});
  };
  constexpr std::string_view kConversion =
      "Tensor input, float scale, int zero_point, int quant_min, int quant_max, ScalarType dtype "
      "-> Tensor";
  add_like("quantize_per_tensor", "quantized_decomposed::quantize_per_tensor.out", kConversion);
  add_like("dequantize_per_tensor", "quantized_decomposed::dequantize_per_tensor.out", kConversion,
           reals_shape);
  add_like("minimum", "aten::minimum.out", "Tensor self, Tensor other -> Tensor");
  add_like("maximum", "aten::maximum.out", "Tensor self, Tensor other -> Tensor");
  add_like("transpose", "aten::permute_copy.out", "Tensor input, int[] perm -> Tensor");
}

}  // namespace
}  // namespace cortex_m

void add_cortex_m_operators(OperatorTable& table) { cortex_m::add_operators(table); }

}  // namespace etlens::layers
