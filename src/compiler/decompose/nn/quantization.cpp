// The stock kernels want scales in float64 and zero points in int64. Exports often have narrower
// ones.
#include <etlens/compiler/decompose/rule_helpers.h>

namespace etlens::compiler::decompositions {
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

// The least and the greatest along `dims`, widened to cover zero.
std::pair<Term, Term> range_along(const Term& x, const Term& dims, bool keep = false) {
  return {x.op("amin", {dims, keep}).op("clamp", {Term(), 0}),
          x.op("amax", {dims, keep}).op("clamp", {0})};
}

// The stock kernels that choose parameters give no scale below 6.1e-5, so these two spell out
// PyTorch's.
Term choose_tensor_parameters(const Site& at) {
  const auto [low, high] = range_along(at[0], first_axes(at[0].rank()));
  const Term scale = ((high - low) / (at[2] - at[1]))
                         .reshape({1})
                         .op("maximum", {at.full({1}, at[3], DType::Float32)});
  const Term zero = (at[1] - (low / scale).op("round")).op("clamp", {at[1], at[2]});
  return List{scale.to(DType::Float64), zero.to(DType::Int64)};
}

Term choose_token_parameters(const Site& at) {
  const auto [low, high] = range_along(at[0], last_dims(at[0], 1), true);
  const Term scale = ((high - low) / (INT8_MAX - INT8_MIN)).op("clamp", {0x1p-23});
  const Term below = low / scale;
  const Term above = high / scale;
  const Term is_low = ((below + INT8_MIN) + (above + INT8_MAX)).op("gt.Scalar", {0});
  const Term zero = choose(is_low, INT8_MIN - below, INT8_MAX - above);
  return List{scale.to(DType::Float64),
              zero.op("clamp", {INT8_MIN, INT8_MAX}).op("round").to(DType::Int64)};
}

// torchao's operators have a scale and a zero point for each block of a tensor.
struct QuantizedBlocks {
  QuantizedBlocks(const Term& x, const Term& block_size) {
    const List lengths = block_size.items();
    require(std::ssize(lengths) == x.rank(), "its block size needs an entry for each dimension");
    for (int64_t dim = 0; dim < x.rank(); ++dim) {
      const Term count = floor_divide(x.size(dim), lengths[dim]);
      const bool is_split = lengths[dim].known_integer() != 1;
      counts.push_back(count);
      if (!is_split || count.known_integer() != 1) {
        for (List* shape : {&split, &per_block, &squeezed}) shape->push_back(count);
      }
      if (!is_split) continue;
      inner_dims.emplace_back(std::ssize(split));
      split.push_back(lengths[dim]);
      per_block.emplace_back(1);
    }
  }

  List split;      // The tensor's shape, with blocks as dimensions of their own.
  List per_block;  // The same, with those of size one,
  List squeezed;   // and without them.
  List counts;     // Of blocks along each dimension.
  List inner_dims;
};

// The bounds that were given, or else those of the dtype.
std::pair<Term, Term> level_range(const Term& dtype, const Term& least, const Term& most) {
  const int64_t levels = int64_t{1} << std::min<size_t>(8 * size_of(dtype.as_dtype()), 32);
  const int64_t first = dtype.as_dtype() == DType::UInt8 ? 0 : -levels / 2;
  return {or_else(least, first), or_else(most, first + levels - 1)};
}

Term quantize_blocks(const Site& at) {
  const QuantizedBlocks blocks(at[0], at[1]);
  const auto [least, most] = level_range(at[4], at[5], at[6]);
  Term levels =
      (at[0].reshape(blocks.split) * at[2].op("reciprocal").reshape(blocks.per_block)).op("round");
  if (!at[3].is_none()) levels = levels + at[3].reshape(blocks.per_block);
  return levels.op("clamp", {least, most}).to(at[4].as_dtype()).reshape(at[0].sizes());
}

Term dequantize_blocks(const Site& at) {
  const QuantizedBlocks blocks(at[0], at[1]);
  Term levels = at[0].reshape(blocks.split).to(DType::Float32);
  if (!at[3].is_none()) levels = levels - at[3].reshape(blocks.per_block).to(DType::Float32);
  const Term reals = levels * at[2].reshape(blocks.per_block).to(DType::Float32);
  return reals.to(at[7].is_none() ? DType::Float32 : at[7].as_dtype()).reshape(at[0].sizes());
}

Term choose_block_parameters(const Site& at) {
  const QuantizedBlocks blocks(at[0], at[2]);
  const auto [least, most] = level_range(at[3], at[4], at[5]);
  const Term x = at[0].reshape(blocks.split);
  const auto [low, high] = range_along(x, blocks.inner_dims);
  const double smallest = x.dtype() == DType::Float16 ? 0x1p-14 : 0x1p-126;
  const Term floor = or_else(at[6], smallest);
  const std::string mapping = at[1].text();
  const bool is_symmetric = mapping != "ASYMMETRIC";
  const Term span = !is_symmetric ? (high - low) / (most - least)
                    : mapping == "SYMMETRIC"
                        ? high.op("maximum", {low.op("neg")}) * 2 / (most - least)
                        : (low / least).op("maximum", {high / most});
  const Term scale = span.op("clamp", {floor});
  const Term zero = is_symmetric
                        ? scale.op("full_like", {(most.integer() + least.integer() + 1) / 2})
                        : (least - (low / scale).op("round")).op("clamp", {least, most});
  const List& shape = at[9].flag() ? blocks.counts : blocks.squeezed;
  return List{scale.to(at[7].is_none() ? x.dtype() : at[7].as_dtype()).reshape(shape),
              zero.to(at[8].is_none() ? DType::Int32 : at[8].as_dtype()).reshape(shape)};
}

// Its amounts follow the order in memory, of which a graph's values keep nothing. The sizes of its
// result tell whether that was channels-last.
Term cortex_m_pad(const Site& at) {
  const Dims declared = at.declared_sizes().value_or(Dims());
  const std::vector<int64_t> before = at[1].integers();
  const std::vector<int64_t> after = at[2].integers();
  const auto padded = [&](const Axes& order) {
    List amounts;
    for (int64_t dim = 3; dim >= 4 - std::min<int64_t>(at[0].rank(), 4); --dim)
      amounts.insert(amounts.end(), {item_of(before, order[dim]), item_of(after, order[dim])});
    return at[0].op("constant_pad_nd", {amounts, at[3]});
  };
  Term plain = padded({0, 1, 2, 3});
  return plain.has_sizes({declared.begin(), declared.end()}) ? plain : padded({0, 3, 1, 2});
}

Term scratch_memory(const Site& at) {
  const Dims sizes = at.declared_sizes().value_or(Dims());
  return at.full({sizes.begin(), sizes.end()}, 0, DType::UInt8);
}

}  // namespace

void add_quantization_rules(Rules& rules) {
  const auto add_stock = [&](std::string_view op, std::string_view parameters) {
    rules.add({{std::string(op), parameters, bind_back(with_wide_parameters, op)}});
  };
  add_stock("quantized_decomposed.quantize_per_tensor.tensor",
            "input, scale, zero_point, quant_min, quant_max, dtype");
  add_stock("quantized_decomposed.dequantize_per_tensor.tensor",
            "input, scale, zero_point, quant_min, quant_max, dtype, out_dtype=None");
  add_stock("quantized_decomposed.quantize_per_channel.default",
            "input, scales, zero_points, axis, quant_min, quant_max, dtype");
  add_stock("quantized_decomposed.dequantize_per_channel.default",
            "input, scales, zero_points, axis, quant_min, quant_max, dtype, out_dtype=None");
  add_stock("quantized_decomposed.quantize_per_token.default",
            "input, scales, zero_points, quant_min, quant_max, dtype");
  add_stock("quantized_decomposed.dequantize_per_token.default",
            "input, scales, zero_points, quant_min, quant_max, dtype, output_dtype");
  rules.add({
      {"quantized_decomposed.quantize_per_channel_group.default",
       "input, scales, zero_points, quant_min, quant_max, dtype", quantize_groups},
      {"quantized_decomposed.dequantize_per_channel_group.default", "input, scales, zero_points",
       dequantize_groups},
      {"quantized_decomposed.choose_qparams.tensor", "input, quant_min, quant_max, eps",
       choose_tensor_parameters},
      {"quantized_decomposed.choose_qparams_per_token_asymmetric.default", "input",
       choose_token_parameters},
      {"quantized_decomposed.choose_qparams_symmetric.tensor",
       "input, quant_min, quant_max, eps, dtype", choose_symmetric_parameters},
      {"torchao.quantize_affine.default",
       "input, block_size, scale, zero_point, output_dtype, quant_min=None, quant_max=None",
       quantize_blocks},
      {"torchao.dequantize_affine.default",
       "input, block_size, scale, zero_point, input_dtype, quant_min=None, quant_max=None, "
       "output_dtype=None",
       dequantize_blocks},
      {"torchao.choose_qparams_affine.default",
       "input, mapping_type, block_size, target_dtype, quant_min=None, quant_max=None, eps=None, "
       "scale_dtype=None, zero_point_dtype=None, keepdim=False",
       choose_block_parameters},
      {"cortex_m.pad.default", "input, pre_pad, post_pad, pad_value", cortex_m_pad},
      {"memory.alloc", "", scratch_memory},
      {"quantized_decomposed.convert_element_type.no_fuse", "input, dtype",
       [](const Site& at) { return at[0].to(at[1].as_dtype()); }},
  });
}

}  // namespace etlens::compiler::decompositions
