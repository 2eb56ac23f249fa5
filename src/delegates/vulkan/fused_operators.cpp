#include <cmath>

#include <etlens/compiler/decompose/rule_helpers.h>
#include <etlens/delegates/vulkan/fused_operators.h>

namespace etlens::vulkan {
namespace {

using namespace compiler;
using namespace compiler::decompositions;
using compiler::Site;

Term quantized(const Term& x, const Term& scale, const Term& zero_point) {
  return x.op("quantized_decomposed.quantize_per_tensor.default",
              {scale, zero_point, INT8_MIN, INT8_MAX, DType::Int8});
}

Term dequantized(const Term& levels, const Term& scale, const Term& zero_point) {
  return levels.op("quantized_decomposed.dequantize_per_tensor.default",
                   {scale, zero_point, INT8_MIN, INT8_MAX, DType::Int8});
}

// The exporter pads scales, biases and rows to a multiple of 4 or 8.
Term first(const Term& x, const Term& count, int64_t dim = 0) {
  return x.is_none() ? x : widened(x.slice(dim, 0, count));
}

// Rows of levels, each with a scale of its own.
Term scaled_rows(const Term& levels, const Term& scales, const Term& columns) {
  return first(levels, columns, 1) * first(scales, levels.size(0)).unsqueeze(1);
}

// Each byte holds two levels, plus 8.
Term unpacked(const Site& at, const Term& bytes, bool is_low_first) {
  const Term whole = bytes.to(DType::Int32).op("bitwise_and.Scalar", {0xFF}).unsqueeze(-1);
  const Term low = whole.op("bitwise_and.Scalar", {0xF});
  const Term high = whole.op("bitwise_right_shift.Tensor_Scalar", {4});
  const Term pairs = concatenate(at, {is_low_first ? low : high, is_low_first ? high : low}, -1);
  return widened(reshape_from(pairs, -2, {bytes.size(-1) * 2}) - 8);
}

// `scales` has one for each group of a row.
Term scaled_groups(const Term& levels, const Term& scales, const Term& group_size) {
  const Term groups =
      unflatten(levels, -1, {floor_divide(levels.size(-1), group_size), group_size});
  return (groups * widened(scales).unsqueeze(-1)).reshape(levels.sizes());
}

Term linear(const Term& x, const Term& weight, const Term& bias) {
  return widened(x).op("linear", {weight, first(bias, weight.size(0))});
}

Term linear_of_groups(const Site& at, const Term& x, const Term& bytes, const Term& scales,
                      const Term& group_size, const Term& bias) {
  const Term levels = unpacked(at, bytes, true).slice(1, 0, x.size(-1));
  const Term by_row = scales.transpose(0, 1).slice(0, 0, levels.size(0));
  return linear(x, scaled_groups(levels, by_row, group_size), bias);
}

Term dynamic_linear_of_groups(const Site& at) {
  const List by_token = with_size(at[0], -1, 1);
  const Term scale = widened(at[1]).reshape(by_token);
  const Term zero = widened(at[2]).reshape(by_token);
  const Term levels =
      ((widened(at[0]) * (1 / scale)).op("round") + zero).op("clamp", {INT8_MIN, INT8_MAX});
  return linear_of_groups(at, (levels - zero) * scale, at[3], at[5], at[6], at[7]);
}

Term embedding_of_groups(const Site& at) {
  const Term scales = at[1].reshape({at[0].size(0), floor_divide(at[0].size(1) * 2, at[2])});
  return scaled_groups(unpacked(at, at[0].op("embedding", {at[3]}), at[4].flag()),
                       scales.op("embedding", {at[3]}), at[2]);
}

// The int8 layers start with these nine parameters, and end with an activation.
Term int8_result(const Site& at, const Term& sums) {
  const bool has_relu = at.arguments().back().text() == "relu";
  return quantized(has_relu ? sums.op("relu") : sums, at[6], at[7]);
}

Term int8_linear(const Site& at) {
  const Term weight = scaled_rows(at[3], at[5], at[0].size(-1));
  return int8_result(at, linear(dequantized(at[0], at[1], at[2]), weight, at[8]));
}

// Each row of the weight has the height, then the width, then the input channels.
Term int8_filter(const Site& at, const Term& groups) {
  const List window = joined(at[9].items(), {floor_divide(at[0].size(1), groups)});
  return unflatten(scaled_rows(at[3], at[5], product_of(window)), 1, window).permute({0, 3, 1, 2});
}

Term int8_convolution(const Site& at, bool is_depthwise) {
  const Term filter =
      is_depthwise ? (widened(at[3]) * first(at[5], at[3].size(2))).permute({2, 0, 1}).unsqueeze(1)
                   : int8_filter(at, at[13]);
  return int8_result(at, dequantized(at[0], at[1], at[2])
                             .op("conv2d", {filter, first(at[8], filter.size(0)), at[10], at[11],
                                            at[12], at[13]}));
}

Term int8_transposed_convolution(const Site& at) {
  const Term channels = at[3].size(0);
  const Term by_group =
      unflatten(int8_filter(at, at[14]), 0, {at[14], floor_divide(channels, at[14])});
  const Term filter = reshape_before(by_group.transpose(1, 2), 2, {at[0].size(1)});
  return int8_result(at, dequantized(at[0], at[1], at[2])
                             .op("convolution", {filter, first(at[8], channels), at[10], at[11],
                                                 at[13], true, at[12], at[14]}));
}

// Neighbours are pairs. `cosines` and `sines` have one for each pair.
Term rotated_pairs(const Site& at, const Term& x, const Term& cosines, const Term& sines) {
  const Term real = x.slice(-1, 0, x.size(-1), 2);
  const Term imag = x.slice(-1, 1, x.size(-1), 2);
  const List parts = {(real * cosines - imag * sines).unsqueeze(-1),
                      (real * sines + imag * cosines).unsqueeze(-1)};
  return concatenate(at, parts, -1).reshape(x.sizes());
}

Term rotary_embedding(const Site& at) {
  const auto rotate = [&](const Term& x) {
    return rotated_pairs(at, x, at[2].unsqueeze(-2), at[3].unsqueeze(-2));
  };
  return List{rotate(at[0]), rotate(at[1])};
}

Term interleaved_rotary_embedding(const Site& at) {
  const Term turns = at[1].reshape(sizes_from(at[0], 1));
  return rotated_pairs(at, at[0], turns.slice(1, 0, turns.size(1), 2),
                       turns.slice(1, 1, turns.size(1), 2));
}

// The two halves of the first features are the pairs, as in Hugging Face's models.
Term rotary_embedding_of_halves(const Site& at) {
  const Term width = at[2].size(-1);
  const Term half = floor_divide(width, 2);
  const auto rows = [&](const Term& table) {
    return table.slice(0, at[4], at[4] + at[0].size(1)).unsqueeze(-2);
  };
  const auto rotate = [&](const Term& x) {
    const Term swapped = concatenate(at, {-x.slice(-1, half, width), x.slice(-1, 0, half)}, -1);
    const Term turned = x.slice(-1, 0, width) * rows(at[2]) + swapped * rows(at[3]);
    return concatenate(at, {turned, x.slice(-1, width, x.size(-1))}, -1);
  };
  return List{rotate(at[0]), rotate(at[1])};
}

Term attention(const Site& at) {
  const Term scale = or_else(at[4], 1 / std::sqrt(at[0].size(-1).real()));
  const Term scores = at[0].op("matmul", {at[1].transpose(-2, -1)}) * scale;
  return (at[3].is_none() ? scores : scores + at[3]).op("softmax.int", {-1}).op("matmul", {at[2]});
}

Term grid_priors(const Site& at) {
  const List sizes = sizes_from(at[0], -2);
  const auto centers = [&](int64_t trailing) {
    const Term places = widened(positions(at, sizes[1 - trailing], trailing));
    return ((places + at[2]) * at[1]).expand(sizes).reshape({product_of(sizes), 1});
  };
  return concatenate(at, {centers(0), centers(1)}, 1);
}

void add_float_rules(Rules& rules) {
  rules.add_in_float32({
      {"et_vk.conv_with_clamp.default",
       "input, weight, bias, stride, padding, dilation, transposed, output_padding, groups, min, "
       "max",
       [](const Site& at) {
         const List settings(at.arguments().begin() + 1, at.arguments().end() - 2);
         return at[0].op("convolution", settings).op("clamp", {at[9], at[10]});
       }},
      {"et_vk.rms_norm.default", "x, weight, eps",
       [](const Site& at) {
         return at[0].op("rms_norm", {Term(List{at[0].size(-1)}), Term(), at[2]}) * at[1];
       }},
      {"et_vk.swiglu.default", "gate, up", [](const Site& at) { return at[0].op("silu") * at[1]; }},
      {"et_vk.sdpa.default", "q, k, v, mask=None, scale=None", attention},
      {"et_vk.apply_rotary_emb.default", "q, k, cos, sin", rotary_embedding},
      {"et_vk.apply_rotary_emb_hf.default", "q, k, cos, sin, start", rotary_embedding_of_halves},
      {"et_vk.apply_rotary_emb_interleaved.default", "x, turns", interleaved_rotary_embedding},
      {"et_vk.grid_priors.default", "x, stride, offset", grid_priors},
  });
}

void add_quantized_rules(Rules& rules) {
  constexpr std::string_view kLinear =
      "x, scale, zero, weight, sums, scales, out_scale, out_zero, bias, activation";
  constexpr std::string_view kConvolution =
      "x, scale, zero, weight, sums, scales, out_scale, out_zero, bias, kernel_size, stride, "
      "padding, dilation, groups, activation";
  rules.add({
      {"_weight_int8pack_mm", "x, weight, scales",
       [](const Site& at) { return linear(at[0], scaled_rows(at[1], at[2], at[0].size(-1)), {}); }},
      {"et_vk.linear_qcs4w.default", "x, weight, scales",
       [](const Site& at) {
         return linear(at[0], scaled_rows(unpacked(at, at[1], false), at[2], at[0].size(-1)), {});
       }},
      {"et_vk.linear_q4gsw.default", "x, weight, scales, group_size, bias=None",
       [](const Site& at) { return linear_of_groups(at, at[0], at[1], at[2], at[3], at[4]); }},
      {"et_vk.linear_dq8ca_q4gsw.default",
       "x, scale, zero, weight, sums, scales, group_size, bias=None", dynamic_linear_of_groups},
      {"et_vk.embedding_q4gsw.default", "weight, scales, group_size, indices, is_linear=False",
       embedding_of_groups},
      {"et_vk.linear_q8ta_q8csw.default", "x, scale, zero, weight, sums, scales, bias=None",
       [](const Site& at) {
         return linear(dequantized(quantized(at[0], at[1], at[2]), at[1], at[2]),
                       scaled_rows(at[3], at[5], at[0].size(-1)), at[6]);
       }},
      {"et_vk.q8ta_linear.default et_vk.q8ta_linear_gemv.default", kLinear, int8_linear},
      {"et_vk.q8ta_conv2d.default et_vk.q8ta_conv2d_pw.default", kConvolution,
       bind_back(int8_convolution, false)},
      {"et_vk.q8ta_conv2d_dw.default", kConvolution, bind_back(int8_convolution, true)},
      {"et_vk.q8ta_conv2d_transposed.default",
       "x, scale, zero, weight, sums, scales, out_scale, out_zero, bias, kernel_size, stride, "
       "padding, output_padding, dilation, groups, activation",
       int8_transposed_convolution},
      {"et_vk.q8ta_add.default", "a, b, a_scale, a_zero, b_scale, b_zero, scale, zero, alpha",
       [](const Site& at) {
         const Term addend = dequantized(at[1], at[4], at[5]) * at[8];
         return quantized(dequantized(at[0], at[2], at[3]) + addend, at[6], at[7]);
       }},
      {"et_vk.q8ta_relu.default", "x, scale, zero, out_scale, out_zero",
       [](const Site& at) {
         return quantized(dequantized(at[0], at[1], at[2]).op("relu"), at[3], at[4]);
       }},
      {"et_vk.q8ta_pixel_shuffle.default", "x, scale, zero, inverse_scale, out_zero, factor",
       [](const Site& at) {
         const Term shuffled = dequantized(at[0], at[1], at[2]).op("pixel_shuffle", {at[5]});
         return quantized(shuffled, 1 / at[3].real(), at[4]);
       }},
  });
}

// A blob has no dtype arguments. Any that holds the levels will do, as each result is converted.
void add_rules_without_dtypes(Rules& rules) {
  const auto add = [&](std::string_view op, std::string_view parameters, const List& dtypes) {
    rules.add({{std::string(op), parameters, same_as(op, dtypes)}});
  };
  constexpr std::string_view kWhole = "input, scale, zero_point, quant_min, quant_max";
  constexpr std::string_view kChannels = "input, scales, zero_points, axis, quant_min, quant_max";
  for (const std::string_view op : {"quantized_decomposed.quantize_per_tensor.default",
                                    "quantized_decomposed.quantize_per_tensor.tensor",
                                    "quantized_decomposed.quantize_per_token.default",
                                    "quantized_decomposed.dequantize_per_tensor.default",
                                    "quantized_decomposed.dequantize_per_tensor.tensor"}) {
    add(op, kWhole, {DType::Int32});
  }
  add("quantized_decomposed.dequantize_per_token.default", kWhole, {DType::Int32, DType::Float32});
  add("quantized_decomposed.quantize_per_channel.default", kChannels, {DType::Int32});
  add("quantized_decomposed.dequantize_per_channel.default", kChannels, {DType::Int32});
  const auto with_int8 = [&](std::string_view op, std::string_view parameters, size_t position) {
    rules.add({{std::string(op), parameters, [=](const Site& at) {
                  List arguments = at.arguments();
                  arguments[position] = DType::Int8;
                  return at.call(op, arguments);
                }}});
  };
  constexpr std::string_view kBlocks = "input, block_size, scale, zero_point, dtype, min, max";
  with_int8("torchao.quantize_affine.default", kBlocks, 4);
  with_int8("torchao.dequantize_affine.default", kBlocks, 4);
  with_int8("torchao.choose_qparams_affine.default",
            "input, mapping, block_size, dtype, min, max, eps, scale_dtype, zero_point_dtype, "
            "keepdim=False",
            3);
}

// A blob has every argument by position, and no int64.
void add_aten_rules(Rules& rules) {
  rules.add({
      {"native_group_norm", "input, weight, bias, batch, channels, area, groups, eps",
       [](const Site& at) {
         return at[0].op("native_group_norm", {at[1], at[2], at[6], at[7]});
       }},
      {"upsample_nearest2d.vec", "input, output_size, scale_factors",
       [](const Site& at) {
         return at[0].op("upsample_nearest2d.vec", {Term(), at[1], false, at[2]});
       }},
      {"_to_copy dim_order_ops._to_dim_order_copy.default clone", "self",
       [](const Site& at) { return at[0]; }},
      {"gather", "self, dim, index",
       [](const Site& at) {
         return at[0].op("gather", {at[1], at[2].to(DType::Int64)});
       }},
  });
}

}  // namespace

std::span<const FusedOperator> fused_operators() {
  using enum LayerKind::Role;
  constexpr std::string_view kProducts = "linear addmm mm";
  static const FusedOperator kOperators[] = {
      {{"conv_with_clamp", "convolution", Convolution}},
      {{"rms_norm", "mul rms_norm"}},
      {{"swiglu", "mul"}},
      {{"sdpa", "scaled_dot_product_attention bmm"}},
      {{"apply_rotary_emb", "mul"}},
      {{"apply_rotary_emb_hf", "mul"}},
      {{"_weight_int8pack_mm", kProducts, Linear}, {0, 1, 3}, 2},
      {{"linear_qcs4w", kProducts, Linear}, {0, 1, 3}, 2, 1},
      {{"linear_q4gsw", kProducts, Linear}, {0, 1, 4}, 2, 1},
      {{"linear_dq8ca_q4gsw", kProducts, Linear}, {0, 3, 7}, 5, 3},
      {{"embedding_q4gsw", "embedding"}, {}, 1, 0},
      {{"linear_q8ta_q8csw", kProducts, Linear}, {0, 3, 6}, 5},
      {{"q8ta_linear", kProducts, Linear}, {0, 3, 8}, 5},
      {{"q8ta_linear_gemv", kProducts, Linear}, {0, 3, 8}, 5},
      {{"q8ta_conv2d", "convolution", Convolution}, {0, 3, 8}, 5},
      {{"q8ta_conv2d_pw", "convolution", Convolution}, {0, 3, 8}, 5},
      {{"q8ta_conv2d_dw", "convolution", Convolution}, {0, 3, 8}, 5},
      {{"q8ta_conv2d_transposed", "convolution", Convolution}, {0, 3, 8}, 5},
      {{"q8ta_add", "add"}},
      {{"q8ta_relu", "relu", Clamp}},
      {{"q8ta_pixel_shuffle", "pixel_shuffle permute_copy"}},
  };
  return kOperators;
}

const compiler::Rules& operator_rules() {
  static const Rules rules = [] {
    Rules all;
    add_float_rules(all);
    add_quantized_rules(all);
    add_rules_without_dtypes(all);
    add_aten_rules(all);
    return all;
  }();
  return rules;
}

}  // namespace etlens::vulkan
