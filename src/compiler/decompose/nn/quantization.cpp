// The stock kernels want scales in float64 and zero points in int64. Exports often have narrower
// ones.

#include <etlens/compiler/decompose/nn/families.h>

namespace etlens::compiler::nn {
namespace {

Term with_wide_parameters(const Site& at, std::string_view op) {
  List arguments = at.arguments();
  arguments[1] = at[1].to(DType::Float64);
  if (!at[2].is_none()) arguments[2] = at[2].to(DType::Int64);
  return at.emit(op, arguments);
}

// [rows, columns] as [rows, groups, group size].
Term in_groups(const Term& x, const Term& scales) {
  return unflatten(x, -1, {scales.size(-1), floor_divide(x.size(-1), scales.size(-1))});
}

Term quantize_groups(const Site& at) {
  const Term steps = in_groups(at[0], at[1]) * at[1].op("reciprocal").unsqueeze(-1);
  const Term levels = (steps + at[2].unsqueeze(-1)).op("round").op("clamp", {at[3], at[4]});
  return levels.to(at[5].as_dtype()).reshape(at[0].sizes());
}

Term dequantize_groups(const Site& at) {
  Term levels = in_groups(at[0], at[1]).to(DType::Float32);
  if (!at[2].is_none()) levels = levels - at[2].unsqueeze(-1);
  return (levels * at[1].unsqueeze(-1)).reshape(at[0].sizes());
}

Term choose_symmetric_parameters(const Site& at) {
  const Term largest = at[0].op("abs").op("amax", {last_dims(at[0], at[0].rank())});
  const Term scale = (largest / ((at[2] - at[1]) / 2)).op("clamp", {at[3]});
  const int64_t middle = at[4].as_dtype() == DType::UInt8 ? 128 : 0;
  return List{scale.to(DType::Float64).reshape({1}), at.full({1}, middle, DType::Int64)};
}

}  // namespace

void add_quantization_rules(Rules& rules) {
  rules.add({
      {"quantized_decomposed.quantize_per_tensor.tensor",
       "input, scale, zero_point, quant_min, quant_max, dtype",
       [](const Site& at) {
         return with_wide_parameters(at, "quantized_decomposed.quantize_per_tensor.tensor");
       }},
      {"quantized_decomposed.dequantize_per_tensor.tensor",
       "input, scale, zero_point, quant_min, quant_max, dtype, out_dtype=None",
       [](const Site& at) {
         return with_wide_parameters(at, "quantized_decomposed.dequantize_per_tensor.tensor");
       }},
      {"quantized_decomposed.quantize_per_channel.default",
       "input, scales, zero_points, axis, quant_min, quant_max, dtype",
       [](const Site& at) {
         return with_wide_parameters(at, "quantized_decomposed.quantize_per_channel.default");
       }},
      {"quantized_decomposed.dequantize_per_channel.default",
       "input, scales, zero_points, axis, quant_min, quant_max, dtype, out_dtype=None",
       [](const Site& at) {
         return with_wide_parameters(at, "quantized_decomposed.dequantize_per_channel.default");
       }},
      {"quantized_decomposed.quantize_per_token.default",
       "input, scales, zero_points, quant_min, quant_max, dtype",
       [](const Site& at) {
         return with_wide_parameters(at, "quantized_decomposed.quantize_per_token.default");
       }},
      {"quantized_decomposed.dequantize_per_token.default",
       "input, scales, zero_points, quant_min, quant_max, dtype, output_dtype",
       [](const Site& at) {
         return with_wide_parameters(at, "quantized_decomposed.dequantize_per_token.default");
       }},
      {"quantized_decomposed.quantize_per_channel_group.default",
       "input, scales, zero_points, quant_min, quant_max, dtype", quantize_groups},
      {"quantized_decomposed.dequantize_per_channel_group.default", "input, scales, zero_points",
       dequantize_groups},
      {"quantized_decomposed.choose_qparams_symmetric.tensor",
       "input, quant_min, quant_max, eps, dtype", choose_symmetric_parameters},
      {"quantized_decomposed.convert_element_type.no_fuse", "input, dtype",
       [](const Site& at) { return at[0].to(at[1].as_dtype()); }},
  });
}

}  // namespace etlens::compiler::nn
