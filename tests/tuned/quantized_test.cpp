// The quantized operators and half precision, against the plain kernels on floats.
#include <cmath>

#include <etlens/ops/elements.h>
#include <etlens/ops/tuned/panels.h>
#include <etlens/ops/tuned/quantized.h>
#include <etlens/ops/views.h>

#include "tuned/trials.h"

namespace etlens {
namespace {

using testing::HasSubstr;

template <class Number>
Tensor filled(Trial& trial, const Dims& sizes, DType dtype, const Number& number) {
  Tensor tensor = trial.tensor(sizes, dtype);
  for_each_index(sizes, [&](const Dims& index) {
    store(tensor, offset_of(tensor, index), Scalar(number(index)));
  });
  return tensor;
}

Tensor any_levels(Trial& trial, const Dims& sizes, int64_t limit = 128, DType dtype = DType::Int8) {
  return filled(trial, sizes, dtype, [&](const Dims&) { return trial.integer(-limit, limit - 1); });
}

Tensor cast(const Tensor& tensor, DType dtype) {
  Tensor result = Tensor::zeros(dtype, tensor.sizes);
  copy_elements(result, tensor);
  return result;
}

Tensor doubles_less(const Tensor& levels, int64_t zero_point = 0) {
  return plain("aten::sub.Scalar_out", {cast(levels, DType::Float64), zero_point, int64_t{1}});
}

std::vector<float> any_scales(Trial& trial, int64_t count) {
  std::vector<float> scales(count);
  for (float& scale : scales) scale = static_cast<float>(trial.integer(1, 999)) * 4e-6F;
  return scales;
}

// The channels are the last dimension of `sums`.
Tensor requantized(const Tensor& sums, const std::vector<float>& scales, const Integers& range) {
  Tensor levels = Tensor::zeros(DType::Int8, sums.sizes);
  int64_t i = 0;
  for (const double sum : sums.to_doubles()) {
    const float number = static_cast<float>(sum) * scales[i % scales.size()];
    store(levels, i++,
          std::clamp(static_cast<int64_t>(std::rint(number)) + range[0], range[1], range[2]));
  }
  return levels;
}

Integers any_range(Trial& trial) {
  return {trial.integer(-128, 127), trial.integer(-128, -90), trial.integer(90, 127)};
}

Tensor scaled_rows(Trial& trial, const Tensor& levels, const std::vector<float>& scales) {
  return filled(trial, levels.sizes, DType::Float32, [&](const Dims& at) {
    return load_real(levels, offset_of(levels, at)) * scales[at[0]];
  });
}

TEST(Quantized, StaticLinearIsExact) {
  run_trials(60, [](Trial& trial) {
    const Integers size = {trial.size(100), trial.size(150)};
    const Tensor input = any_levels(trial, {trial.size(3), trial.size(50), size[1]});
    const Tensor weight = any_levels(trial, Dims::of(size));
    const Tensor bias = any_levels(trial, {size[0]}, 9999, DType::Int32);
    const std::vector<float> scales = any_scales(trial, size[0]);
    const int64_t zero_point = trial.integer(-128, 127);
    const Integers range = any_range(trial);
    const Tensor sums = plain("aten::linear.out", {doubles_less(input, zero_point),
                                                   doubles_less(weight), doubles_less(bias)});
    trial.expect_results(built_in("etlens::integer_linear.out"),
                         {input, tuned::pack_int8(weight, scales), size, bias, zero_point, range},
                         {requantized(sums, scales, range)});
  });
}

// Of weights from -8 to 7.
Tensor nibbles(Trial& trial, const Tensor& levels) {
  const auto nibble = [&](int64_t row, int64_t k) {
    return k < levels.sizes[1] ? load_integer(levels, offset_of(levels, {row, k})) + 8 : 15;
  };
  return filled(
      trial, {levels.sizes[0], (levels.sizes[1] + 1) / 2}, DType::UInt8,
      [&](const Dims& at) { return nibble(at[0], 2 * at[1]) + 16 * nibble(at[0], 2 * at[1] + 1); });
}

TEST(Quantized, LinearLayersOnFloatsAgreeWithTheirParts) {
  run_trials(60, [](Trial& trial) {
    const int64_t form = trial.integer(0, 2);  // Int8, int4, or int4 in groups.
    const int64_t group_size = 32 * trial.integer(1, 2);
    const Integers size = {trial.size(100),
                           form == 2 ? group_size * trial.integer(1, 3) : trial.size(150)};
    const Tensor levels = any_levels(trial, Dims::of(size), form == 0 ? 128 : 8);
    const std::vector<float> scales = any_scales(trial, size[0]);
    const Tensor by_group =
        trial.tensor({size[0], (size[1] + group_size - 1) / group_size}, DType::BFloat16);
    const Tensor packed = form == 0 ? tuned::pack_int8(levels, scales)
                                    : tuned::pack_int4(nibbles(trial, levels), size[1], scales,
                                                       form == 2 ? &by_group : nullptr);
    const Tensor weight = filled(trial, levels.sizes, DType::Float32, [&](const Dims& at) {
      const double factor =
          form == 2 ? load_real(by_group, offset_of(by_group, {at[0], at[1] / group_size})) : 1;
      return load_real(levels, offset_of(levels, at)) * factor * scales[at[0]];
    });
    const Tensor input = trial.tensor({trial.size(70), size[1]});
    const Operand bias = trial.maybe_tensor({size[0]});
    const auto expect = [&](std::string_view name, const Tensor& rows) {
      const Tensor sums = plain("aten::linear.out", {rows, weight, bias});
      trial.expect_results(built_in(name), {input, packed, size, bias, -3.0, 4.0},
                           {plain("aten::clamp.out", {sums, -3.0, 4.0})});
    };
    expect("etlens::weight_only_linear.out", input);
    expect("etlens::dynamic_linear.out", plain("etlens::round_tokens.out", {input, int64_t{1}}));
  });
}

struct ConvolutionTrial {
  explicit ConvolutionTrial(Trial& trial) : groups(trial.size(20)) {
    const bool is_depthwise = trial.integer(0, 2) == 0;
    if (!is_depthwise) groups = trial.coin() ? 1 : trial.size(3);
    size = {groups * (is_depthwise ? 1 : trial.size(40)), trial.integer(1, 3), trial.integer(1, 3),
            is_depthwise ? 1 : trial.size(13)};
    image = {trial.size(2), trial.integer(5, 24), trial.integer(5, 12), groups * size[3]};
    for (Integers* setting : {&stride, &dilation, &spread})
      *setting = {trial.integer(1, 2), trial.integer(1, 2)};
    for (int64_t& side : padding) side = trial.integer(0, 3);
    if (trial.coin()) spread = {1, 1};
  }

  // In the dtype of the operands.
  Tensor sums(const Tensor& input, const Tensor& weight, const Operand& bias) const {
    Dims sizes = image;
    for (size_t axis = 0; axis < 2; ++axis)
      sizes[axis + 1] =
          (image[axis + 1] - 1) * spread[axis] + 1 + padding[axis] + padding[axis + 2];
    const Tensor padded = Tensor::zeros(input.dtype, sizes);
    copy_elements(narrowed(narrowed(padded, 1, padding[0], image[1], spread[0]), 2, padding[1],
                           image[2], spread[1]),
                  input);
    const Dims order = {0, 3, 1, 2};
    return permuted(
        plain("aten::convolution.out", {permuted(padded, order), permuted(weight, order), bias,
                                        stride, Integers{0}, dilation, false, Integers{0}, groups}),
        {0, 2, 3, 1});
  }

  int64_t groups;
  Dims image;
  Integers size, stride, dilation, spread, padding = Integers(4);
};

TEST(Quantized, StaticConvolutionIsExact) {
  run_trials(60, [](Trial& trial) {
    const ConvolutionTrial c(trial);
    const Tensor input = any_levels(trial, c.image);
    const Tensor weight = any_levels(trial, Dims::of(c.size));
    const Tensor bias = any_levels(trial, {c.size[0]}, 9999, DType::Int32);
    const std::vector<float> scales = any_scales(trial, c.size[0]);
    const int64_t zero_point = trial.integer(-128, 127);
    const Integers range = any_range(trial);
    const Tensor sums =
        c.sums(doubles_less(input, zero_point), doubles_less(weight), doubles_less(bias));
    trial.expect_results(built_in("etlens::integer_convolution.out"),
                         {input, tuned::pack_static_filters(weight, scales, c.groups), c.size, bias,
                          c.stride, c.padding, c.dilation, c.groups, c.spread, zero_point, range},
                         {requantized(sums, scales, range)});
  });
}

TEST(Quantized, DynamicConvolutionAgreesWithItsParts) {
  run_trials(30, [](Trial& trial) {
    const ConvolutionTrial c(trial);
    const Tensor input = trial.tensor(c.image);
    const Tensor weight = any_levels(trial, Dims::of(c.size));
    const Operand bias = trial.maybe_tensor({c.size[0]});
    const std::vector<float> scales = any_scales(trial, c.size[0]);
    const Tensor rounded = plain("etlens::round_tokens.out", {input, int64_t{3}});
    trial.expect_results(built_in("etlens::dynamic_convolution.out"),
                         {input, tuned::pack_int8(weight, scales, c.groups), c.size, bias, c.stride,
                          c.padding, c.dilation, c.groups, c.spread, -HUGE_VAL, HUGE_VAL},
                         {c.sums(rounded, scaled_rows(trial, weight, scales), bias)});
  });
}

TEST(Quantized, ConversionsAgreeWithThePlainOnes) {
  run_trials(40, [](Trial& trial) {
    trial.tolerance = 0;
    const bool is_signed = trial.coin();
    const DType dtype = is_signed ? DType::Int8 : DType::UInt8;
    const int64_t least = is_signed ? -128 : 0;
    std::vector<Operand> operands = {trial.special_tensor(trial.sizes(trial.integer(1, 4))),
                                     0.0123,
                                     least + trial.integer(0, 255),
                                     least + 1,
                                     least + 255,
                                     static_cast<int64_t>(dtype)};
    trial.expect_tuned("quantized_decomposed::quantize_per_tensor.out", operands);
    operands[0] = plain("quantized_decomposed::quantize_per_tensor.out", operands);
    operands.emplace_back(None{});
    trial.expect_tuned("quantized_decomposed::dequantize_per_tensor.out", operands);
  });
}

TEST(Quantized, ElementwiseOperatorsBroadcast) {
  run_trials(40, [](Trial& trial) {
    const Dims sizes = trial.sizes(trial.integer(1, 4));
    const Tensor x = any_levels(trial, sizes);
    const Tensor y = any_levels(trial, trial.broadcastable(sizes));
    const Integers range = any_range(trial);
    const Tensor left = doubles_less(x, 3);
    const Tensor right = doubles_less(y, -9);
    trial.expect_results(built_in("etlens::integer_mul.out"),
                         {x, y, int64_t{3}, int64_t{-9}, 0.01, range},
                         {requantized(plain("aten::mul.out", {left, right}), {0.01F}, range)});
    // Halves round up.
    const Tensor raised =
        plain("aten::add.Scalar_out", {plain("aten::sub.out", {left, right, 0.5}), 0.1, 1.0});
    trial.expect_results(built_in("etlens::integer_add.out"),
                         {x, y, int64_t{3}, int64_t{-9}, 1.0, -0.5, range},
                         {requantized(raised, {1}, range)});
    const int64_t sign = trial.coin() ? 1 : -1;  // With 1, the table is a clamp.
    const auto function = [&](int64_t level) {
      return std::clamp(sign * level, range[1], range[2]);
    };
    const Tensor table =
        filled(trial, {256}, DType::Int8, [&](const Dims& at) { return function(at[0] - 128); });
    trial.expect_results(built_in("etlens::integer_lookup.out"), {x, table},
                         {filled(trial, sizes, DType::Int8, [&](const Dims& at) {
                           return function(load_integer(x, offset_of(x, at)));
                         })});
  });
}

TEST(Quantized, RulesRefuseOperandsThatDoNotFit) {
  const Tensor weight = Tensor::zeros(DType::Int8, {5, 3});
  const std::vector<Operand> sound = {
      weight,         tuned::pack_int8(weight, std::vector<float>(5)),
      Integers{5, 3}, None{},
      int64_t{0},     Integers{0, -9, 9}};
  const std::tuple<size_t, Operand, std::string> faults[] = {
      {0, Tensor::zeros(DType::Float32, {5, 3}), "should be int8"},
      {0, Tensor::zeros(DType::Int8, {5, 4}), "cannot apply"},
      {2, Integers{33, 3}, "packed weight"},
      {3, Tensor::zeros(DType::Int8, {5}), "should be int32"},
      {4, int64_t{128}, "does not fit in int8"},
      {5, Integers{0, 9, -9}, "range of levels"}};
  for (const auto& [index, operand, message] : faults) {
    std::vector<Operand> operands = sound;
    operands[index] = operand;
    EXPECT_THAT(error_from([&] { plain("etlens::integer_linear.out", operands); }),
                HasSubstr(message));
  }
}

TEST(HalfPrecision, CastsRoundAsThePlainOnes) {
  for (const DType dtype : {DType::Float16, DType::BFloat16}) {
    Trial trial(0);
    trial.tolerance = 0;
    Tensor halves = Tensor::zeros(DType::Int16, {1 << 16});
    for (int64_t bits = 0; bits < halves.numel(); ++bits) store(halves, bits, bits);
    halves.dtype = dtype;
    trial.expect_tuned("aten::_to_copy.out", {halves, false, None{}}, {{DType::Float32}});
    // Each lies half-way between two neighbours.
    const Tensor numbers = cast(halves, DType::Float32);
    const int64_t count = numbers.numel() - 1;
    const Tensor ties = plain("aten::mul.Scalar_out",
                              {plain("aten::add.out", {narrowed(numbers, 0, 0, count),
                                                       narrowed(numbers, 0, 1, count), 1.0}),
                               0.5});
    trial.expect_tuned("aten::_to_copy.out", {ties, false, None{}}, {{dtype}});
  }
}

TEST(HalfPrecision, RunsOnTheTunedKernels) {
  run_trials(30, [](Trial& trial) {
    const DType dtype = trial.coin() ? DType::Float16 : DType::BFloat16;
    const Dims sizes = {trial.size(20), trial.size(70)};
    const Tensor x = trial.tensor(sizes, dtype);
    const Tensor y = trial.tensor(trial.broadcastable(sizes), dtype);
    const Tensor matrix = trial.tensor({sizes[1], trial.size(70)}, dtype);
    trial.tolerance = 0;
    trial.expect_tuned("aten::add.out", {x, y, 1.0});
    trial.expect_tuned("aten::add.Scalar_out", {x, 0.1, 1.0});
    trial.expect_tuned("aten::mul.out", {x, y});
    trial.tolerance = dtype == DType::Float16 ? 0x1p-10 : 0x1p-7;
    trial.expect_tuned("aten::_softmax.out", {x, int64_t{1}, false});
    trial.expect_tuned("aten::mm.out", {x, matrix});
    trial.expect_results(built_in("etlens::linear.out"),
                         {x, plain("etlens::pack_matrix.out", {matrix}), matrix.sizes[1], None{},
                          None{}, int64_t{0}, 0.0, 0.0},
                         {plain("aten::mm.out", {x, matrix})});
  });
}

}  // namespace
}  // namespace etlens
