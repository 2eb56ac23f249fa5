// Between reals and integers: real = (integer - zero point) * scale.
#include <cfloat>
#include <cmath>

#include <etlens/ops/families.h>
#include <etlens/ops/layers/dense.h>
#include <etlens/ops/layers/shapes.h>
#include <etlens/ops/views.h>

namespace etlens::layers {
namespace {

// Scales apply in float, as in PyTorch and ExecuTorch, since that decides which way a tie rounds.
struct Quantizer {
  double scale;
  double zero_point;
  double least = 0;
  double greatest = 0;

  void quantize(std::span<double> numbers) const {
    const auto inverse = static_cast<float>(1 / scale);
    for (double& number : numbers) {
      const double level = std::rint(static_cast<float>(number) * inverse) + zero_point;
      number = std::min(std::max(level, least), greatest);
    }
  }

  void dequantize(std::span<double> numbers) const {
    const double factor = static_cast<float>(scale);
    for (double& number : numbers) number = (number - zero_point) * factor;
  }
};

// Which elements share a scale: in row-major order, each `run` of them takes the next of `count`.
struct Sharing {
  int64_t count;
  int64_t run;
  size_t range_index;  // Of the argument quant_min, which quant_max and dtype follow.
};

using SharingRule = Sharing (*)(const Call&);

Sharing per_tensor(const Call& call) { return {1, call.tensor(0).numel(), 3}; }

Sharing per_channel(const Call& call) {
  const Tensor& input = call.tensor(0);
  const size_t axis = existing_dim(call.integer(3), input.rank());
  return {input.sizes[axis], count_from(input.sizes, axis + 1), 4};
}

Sharing per_token(const Call& call) {
  const Tensor& input = call.tensor(0);
  require(input.rank() > 0, "a tensor of no dimensions has no tokens");
  return {count_between(input.sizes, 0, input.rank() - 1), input.sizes.back(), 3};
}

void require_range(const Call& call, size_t index) {
  require(call.integer(index) <= call.integer(index + 1), "its range from {} to {} is empty",
          call.integer(index), call.integer(index + 1));
}

// Scales and zero points are each a tensor, one number for all, or None for zero.
void require_parameters(const Call& call, const Sharing& sharing) {
  if (call.is_tensor(1)) require_count(&call.tensor(1), sharing.count, "scale");
  if (call.is_tensor(2)) require_count(&call.tensor(2), sharing.count, "zero point");
  require_range(call, sharing.range_index);
}

std::span<double> dense_parameter(const Call& call, size_t index, int64_t count) {
  if (call.is_tensor(index)) return dense<double>(call, call.tensor(index));
  return dense_or(call, nullptr, count, call.optional_real(index).value_or(0));
}

template <SharingRule kRule>
void quantize_shape(const Call& call) {
  const Sharing sharing = kRule(call);
  require_parameters(call, sharing);
  call.shape_result(0, call.dtype(sharing.range_index + 2), call.tensor(0).sizes);
}

template <SharingRule kRule>
void dequantize_shape(const Call& call) {
  const Sharing sharing = kRule(call);
  require_parameters(call, sharing);
  const size_t dtype_index = sharing.range_index + 3;
  call.shape_result(0, call.is_none(dtype_index) ? DType::Float32 : call.dtype(dtype_index),
                    call.tensor(0).sizes);
}

// It goes a piece at a time, so that the doubles stay in the cache.
template <SharingRule kRule, void (Quantizer::*kConvert)(std::span<double>) const>
void convert(const Call& call) {
  const Sharing sharing = kRule(call);
  constexpr int64_t kPieceSize = 2048;
  const int64_t count = call.tensor(0).numel();
  if (count == 0) return;
  const std::span<double> scales = dense_parameter(call, 1, sharing.count);
  const std::span<double> zero_points = dense_parameter(call, 2, sharing.count);
  const std::span<double> room = call.workspace().scratch<double>(kPieceSize);
  const double least = call.real(sharing.range_index);
  const double greatest = call.real(sharing.range_index + 1);
  for (int64_t first = 0; first < count; first += kPieceSize) {
    const int64_t end = std::min(first + kPieceSize, count);
    read_dense(call.tensor(0), first, room.first(end - first));
    for (int64_t at = first; at < end;) {
      const int64_t set = at / sharing.run % sharing.count;
      const int64_t length = std::min(sharing.run - at % sharing.run, end - at);
      const Quantizer quantizer{scales[set], zero_points[set], least, greatest};
      (quantizer.*kConvert)(room.subspan(at - first, length));
      at += length;
    }
    write_dense(call.result(), first, room.first(end - first));
  }
}

// The numbers to cover, which include zero so that it is exact, and the levels to cover them with.
struct Coverage {
  float low, high;
  float least, greatest;

  float step() const { return (high - low) / (greatest - least); }
};

struct ScaleAndZero {
  double scale;
  double zero_point;
};

ScaleAndZero anchored_at_low(const Coverage& range, float least_scale) {
  const float scale = std::max(range.step(), least_scale);
  return {scale, range.least - std::rint(range.low / scale)};
}

// The two ends disagree only by rounding, or when the scale was raised to its minimum.
ScaleAndZero anchored_at_either_end(const Coverage& range) {
  const float scale = std::max(range.step(), FLT_EPSILON);
  const float low = range.low / scale;
  const float high = range.high / scale;
  const bool is_low = (range.least + low) + (range.greatest + high) > 0;
  return {scale, std::rint(is_low ? range.least - low : range.greatest - high)};
}

// Stock ignores `eps`. It widens a narrow range in proportion, and gives an empty one the scale
// 0.1.
ScaleAndZero parameters_as_stock(const Coverage& range) {
  constexpr float kLeastScale = 6.1e-5F;
  double scale = (static_cast<double>(range.high) - range.low) / (range.greatest - range.least);
  if (std::isinf(1 / static_cast<float>(scale))) scale = 0.1;
  const double low = range.low / scale;
  const double high = range.high / scale;
  const bool is_low =
      std::abs(range.least) - std::abs(low) < std::abs(range.greatest) - std::abs(high);
  return {std::max<double>(scale, kLeastScale),
          std::rint(static_cast<float>(is_low ? range.least - low : range.greatest - high))};
}

// Gives each scale of the result, and its zero point, the next equal part of the input.
template <class Rule>
void choose_parameters(const Call& call, double least, double greatest, Rule rule) {
  const int64_t sets = call.result(0).numel();
  if (sets == 0) return;
  const std::span<double> numbers = call.workspace().scratch<double>(call.tensor(0).numel() / sets);
  for (int64_t set = 0; set < sets; ++set) {
    read_dense(call.tensor(0), set * std::ssize(numbers), numbers);
    Coverage range{0, 0, static_cast<float>(least), static_cast<float>(greatest)};
    for (const double number : numbers) {
      range.low = std::min(range.low, static_cast<float>(number));
      range.high = std::max(range.high, static_cast<float>(number));
    }
    const ScaleAndZero chosen = rule(range);
    write_one(call.result(0), set, chosen.scale);
    write_one(call.result(1), set, std::clamp(chosen.zero_point, least, greatest));
  }
}

void shape_parameters(const Call& call, const Dims& sizes) {
  call.shape_result(0, DType::Float64, sizes);
  call.shape_result(1, DType::Int64, sizes);
}

void choose_shape(const Call& call) {
  require(call.integer(1) < call.integer(2), "its range from {} to {} should have several levels",
          call.integer(1), call.integer(2));
  shape_parameters(call, {1});
}

void choose_kernel(const Call& call) {
  choose_parameters(call, call.real(1), call.real(2), [&](const Coverage& range) {
    return anchored_at_low(range, static_cast<float>(call.real(3)));
  });
}

bool choose_as_stock(const Call& call) {
  choose_parameters(call, call.real(1), call.real(2), parameters_as_stock);
  return true;
}

void choose_per_token_shape(const Call& call) {
  Dims sizes = call.tensor(0).sizes;
  require(!sizes.empty(), "a tensor of no dimensions has no tokens");
  sizes.back() = 1;
  shape_parameters(call, sizes);
}

// The range is that of int8, whatever the dtype argument says.
void choose_per_token_kernel(const Call& call) {
  choose_parameters(call, INT8_MIN, INT8_MAX, anchored_at_either_end);
}

bool choose_per_token_as_stock(const Call& call) {
  choose_parameters(call, INT8_MIN, INT8_MAX, parameters_as_stock);
  return true;
}

void quantized_add_shape(const Call& call) {
  const Tensor& a = call.tensor(0);
  require_range(call, 12);
  call.shape_result(0, a.dtype, broadcast_sizes(a.sizes, call.tensor(5).sizes));
}

void quantized_add_kernel(const Call& call) {
  const auto term = [&](size_t index) {
    const std::span<double> numbers =
        dense<double>(call, broadcast_to(call.tensor(index), call.result().sizes));
    Quantizer{call.real(index + 1), call.real(index + 2)}.dequantize(numbers);
    return numbers;
  };
  const std::span<double> sums = term(0);
  const std::span<double> addends = term(5);
  for (size_t i = 0; i < sums.size(); ++i) {
    sums[i] = static_cast<float>(sums[i]) + static_cast<float>(addends[i]);
  }
  Quantizer{call.real(10), call.real(11), call.real(12), call.real(13)}.quantize(sums);
  write_dense(call.result(), 0, sums);
}

}  // namespace

void add_quantization(OperatorTable& table) {
  using namespace traits;
  table.group(kQuantize.with(Layout::LikeOperands))
      .add({
          {"quantized_decomposed::quantize_per_tensor.out", "default",
           "Tensor input, float scale, int zero_point, int quant_min, int quant_max, ScalarType "
           "dtype "
           "-> Tensor",
           quantize_shape<per_tensor>, convert<per_tensor, &Quantizer::quantize>},
          {"quantized_decomposed::quantize_per_tensor.Tensor_out", "tensor",
           "Tensor input, Tensor scale, Tensor zero_point, int quant_min, int quant_max, "
           "ScalarType dtype -> Tensor",
           quantize_shape<per_tensor>, convert<per_tensor, &Quantizer::quantize>},
          {"quantized_decomposed::quantize_per_channel.out", "default",
           "Tensor input, Tensor scales, Tensor zero_points, int axis, int quant_min, int "
           "quant_max, "
           "ScalarType dtype -> Tensor",
           quantize_shape<per_channel>, convert<per_channel, &Quantizer::quantize>},
          {"quantized_decomposed::quantize_per_token.out", "default",
           "Tensor input, Tensor scales, Tensor zero_points, int quant_min, int quant_max, "
           "ScalarType dtype -> Tensor",
           quantize_shape<per_token>, convert<per_token, &Quantizer::quantize>},
      });
  table.group(kDequantize.with(Layout::LikeOperands))
      .add({
          {"quantized_decomposed::dequantize_per_tensor.out", "default",
           "Tensor input, float scale, int zero_point, int quant_min, int quant_max, "
           "ScalarType dtype, ScalarType? out_dtype=None -> Tensor",
           dequantize_shape<per_tensor>, convert<per_tensor, &Quantizer::dequantize>},
          {"quantized_decomposed::dequantize_per_tensor.Tensor_out", "tensor",
           "Tensor input, Tensor scale, Tensor zero_point, int quant_min, int quant_max, "
           "ScalarType dtype, ScalarType? out_dtype=None -> Tensor",
           dequantize_shape<per_tensor>, convert<per_tensor, &Quantizer::dequantize>},
          {"quantized_decomposed::dequantize_per_channel.out", "default",
           "Tensor input, Tensor scales, Tensor? zero_points, int axis, int quant_min, "
           "int quant_max, ScalarType dtype, ScalarType? out_dtype=None -> Tensor",
           dequantize_shape<per_channel>, convert<per_channel, &Quantizer::dequantize>},
          {"quantized_decomposed::dequantize_per_token.out", "default",
           "Tensor input, Tensor scales, Tensor zero_points, int quant_min, int quant_max, "
           "ScalarType dtype, ScalarType output_dtype -> Tensor",
           dequantize_shape<per_token>, convert<per_token, &Quantizer::dequantize>},
      });
  table.group(kChooseScale)
      .add({
          {"quantized_decomposed::choose_qparams.Tensor_out", "tensor",
           "Tensor input, int quant_min, int quant_max, float eps, ScalarType dtype "
           "-> Tensor, Tensor",
           choose_shape, choose_kernel},
          {"quantized_decomposed::choose_qparams_per_token_asymmetric.out", "default",
           "Tensor input, ScalarType dtype -> Tensor, Tensor", choose_per_token_shape,
           choose_per_token_kernel},
      });
  table.group(kOther.with(Rounding::Quantizing))
      .add(
          {"quantized_decomposed::add.out", "default",
           "Tensor a, float a_scale, int a_zero_point, int a_quant_min, int a_quant_max, Tensor b, "
           "float b_scale, int b_zero_point, int b_quant_min, int b_quant_max, float out_scale, "
           "int out_zero_point, int out_quant_min, int out_quant_max -> Tensor",
           quantized_add_shape, quantized_add_kernel});
  table.mimic_stock("quantized_decomposed::choose_qparams.Tensor_out", choose_as_stock);
  table.mimic_stock("quantized_decomposed::choose_qparams_per_token_asymmetric.out",
                    choose_per_token_as_stock);
}

}  // namespace etlens::layers
