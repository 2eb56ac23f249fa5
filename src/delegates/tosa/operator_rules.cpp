// TOSA's operators in ATen's terms. Images are channels-last. Integers give the bits that the
// specification does: their sums are made in float64, which holds them exactly.
#include <bit>

#include <etlens/compiler/decompose/rule_helpers.h>
#include <etlens/delegates/tosa/operators.h>

namespace etlens::tosa {
namespace {

using namespace compiler;
using namespace compiler::decompositions;
using compiler::Site;

Term whole(const Term& x) { return x.to(DType::Int64); }
Term shifted_left(const Term& x, const Term& by) { return x.op("bitwise_left_shift.Tensor", {by}); }
Term shifted_right(const Term& x, const Term& by) {
  return x.op("bitwise_right_shift.Tensor", {by});
}
int64_t bits_of(DType dtype) {
  return 8 * static_cast<int64_t>(std::min<size_t>(size_of(dtype), 7));
}

Term as_unsigned(const Term& x) {
  return whole(x).op("bitwise_and.Scalar", {(int64_t{1} << bits_of(x.dtype())) - 1});
}

Term saturated(const Term& x, DType dtype) {
  const int64_t bound = int64_t{1} << (bits_of(dtype) - 1);
  return x.op("clamp", {-bound, bound - 1});
}

// Half of the unit that a shift to the right drops, which makes that round to the nearest.
Term half_unit(const Term& shift) {
  return shifted_left(shift.op("ones_like"), shift).op("bitwise_right_shift.Tensor_Scalar", {1});
}

// In the dtype in which its sums are made.
Term summand(const Term& x) { return is_floating(x.dtype()) ? widened(x) : x.to(DType::Float64); }

Term centered(const Term& x, const Term& zero_point) {
  return is_floating(x.dtype()) ? summand(x) : summand(x) - summand(zero_point).reshape({});
}

Term channels_first(const Term& x) { return x.op("movedim.int", {-1, 1}); }
Term channels_last(const Term& x) { return x.op("movedim.int", {1, -1}); }

// `amounts` has what goes before and after each dimension from `first` on.
Term padded(Term x, int64_t first, const Term& amounts) {
  const List items = amounts.items();
  for (size_t i = 0; i + 1 < items.size(); i += 2)
    x = pad_dimension(x, first + static_cast<int64_t>(i / 2), items[i], items[i + 1]);
  return x;
}

// Where `padded` adds an element, this has one of `filler`.
Term padded_with(const Term& x, int64_t first, const Term& amounts, const Term& filler) {
  const Term is_inside = padded(x.op("ones_like", {DType::Bool}), first, amounts);
  return choose(is_inside, padded(x, first, amounts), filler);
}

Term convolved(const Site& at, const Term& filter, const Term& groups) {
  const Term image = padded(channels_first(centered(at[0], at[3])), 2, at[5]);
  const Term zeros = List(at[6].items().size(), 0);
  const Term sums =
      image.op("convolution", {filter, Term(), at[6], zeros, at[7], false, zeros, groups});
  return channels_last(sums) + summand(at[2]);
}

Term convolution(const Site& at) {
  return convolved(at, channels_first(centered(at[1], at[4])), 1);
}

Term depthwise_convolution(const Site& at) {
  const Term filter = centered(at[1], at[4]).permute({2, 3, 0, 1});
  return convolved(at, reshape_before(filter, 2, {filter.size(0) * filter.size(1), 1}),
                   filter.size(0));
}

Term transposed_convolution(const Site& at) {
  const Term filter = centered(at[1], at[4]).permute({3, 0, 1, 2});
  const Term sums =
      channels_first(centered(at[0], at[3])).op("conv_transpose2d.input", {filter, Term(), at[6]});
  return channels_last(padded(sums, 2, at[5])) + summand(at[2]);
}

// Padding does not count. Integers are multiplied by a reciprocal of 31 bits.
Term average_pool(const Site& at) {
  const auto window_sums = [&](const Term& x) {
    return channels_last(
        padded(channels_first(x), 2, at[5]).op("avg_pool2d", {at[3], at[4], 0, false, true, 1}));
  };
  const Term x = centered(at[0], at[1]);
  const Term sums = window_sums(x);
  const Term counts = window_sums(at.full({1, x.size(1), x.size(2), 1}, 1, x.dtype()));
  if (is_floating(at[0].dtype())) return sums / counts;
  const Term places = whole(counts.op("log2").op("ceil"));
  const Term multiplier = shifted_left(places.op("full_like", {(1 << 30) + 1}), places)
                              .op("div.Tensor_mode", {whole(counts), "trunc"});
  const Term means = shifted_right(whole(sums) * multiplier + half_unit(places + 30), places + 30);
  return saturated(means + whole(at[2]), at[0].dtype());
}

Term max_pool(const Site& at) {
  const Term x = channels_first(widened(at[0]));
  return channels_last(padded_with(x, 2, at[3], -kInfinity).op("max_pool2d", {at[1], at[2]}));
}

Term rescale(const Site& at) {
  constexpr int64_t kDoubleRound = 3;
  const auto levels = [](const Term& x, const Term& is_unsigned) {
    return is_unsigned.flag() ? as_unsigned(x) : whole(x);
  };
  const Term x = levels(at[0], at[8]) - levels(at[3], at[8]).reshape({});
  const Term shift = whole(at[2]);
  Term rounding = half_unit(shift);
  if (at[5].flag() && at[6].integer() == kDoubleRound) {
    const Term away = whole(x.op("ge.Scalar", {0})) * (int64_t{1} << 31) - (int64_t{1} << 30);
    rounding = rounding + away * whole(shift.op("gt.Scalar", {31}));
  }
  const Term scaled = shifted_right(x * whole(at[1]) + rounding, shift).reshape(at[0].sizes()) +
                      levels(at[4], at[9]).reshape({});
  const DType dtype = at[10].as_dtype();
  return at[9].flag() ? scaled.op("clamp", {0, (int64_t{1} << bits_of(dtype)) - 1})
                      : saturated(scaled, dtype);
}

// Between the 513 entries for int16 it interpolates, with 7 more bits in the result.
Term table(const Site& at) {
  if (at[0].dtype() == DType::Int8) return pick(at[1], 0, whole(at[0]) + 128);
  const Term position = whole(at[0]) + 32768;
  const Term index = position.op("bitwise_right_shift.Tensor_Scalar", {7});
  const Term base = whole(pick(at[1], 0, index));
  return base * 128 + (whole(pick(at[1], 0, index + 1)) - base) * (position - index * 128);
}

Term resized_along(const Site& at, const Term& x, int64_t dim) {
  constexpr int64_t kNearest = 1;
  const Term numerator = item_of(at[1].items(), 2 * dim - 2);
  const Term denominator = item_of(at[1].items(), 2 * dim - 1);
  const Term offset = item_of(at[2].items(), dim - 1);
  const Term last = x.size(dim) - 1;
  const Term count =
      floor_divide(last * numerator - offset + item_of(at[3].items(), dim - 1), denominator) + 1;
  const Term places = at.arange(count) * denominator + offset;
  const Term before = places.op("div.Scalar_mode", {numerator, "floor"});
  const Term rest = places - before * numerator;
  const auto row = [&](const Term& index) { return pick(x, dim, index.op("clamp", {0, last})); };
  if (at[4].integer() == kNearest)
    return row(before + whole((rest * 2).op("ge.Scalar", {numerator})));
  Term weight = rest.reshape(joined({count}, List(3 - dim, 1)));
  if (!is_floating(x.dtype())) return row(before) * (numerator - weight) + row(before + 1) * weight;
  weight = weight / numerator;
  return row(before) * (1 - weight) + row(before + 1) * weight;
}

Term resize(const Site& at) {
  const Term x = is_floating(at[0].dtype()) ? widened(at[0]) : whole(at[0]);
  return resized_along(at, resized_along(at, x, 2), 1);
}

Term cast(const Site& at) {
  const DType dtype = at[1].as_dtype();
  const bool rounds = is_floating(at[0].dtype()) && !is_floating(dtype) && dtype != DType::Bool;
  return rounds ? saturated(at[0].to(DType::Float64).op("round"), dtype) : at[0];
}

Term multiply(const Site& at) {
  if (is_floating(at[0].dtype())) return at[0] * at[1];
  const Term shift = whole(at[2]).reshape({});
  return shifted_right(whole(at[0]) * whole(at[1]) + half_unit(shift), shift);
}

Term leading_zeros(const Site& at) {
  const Term bits = (as_unsigned(at[0]).to(DType::Float64) + 0.5).op("log2").op("floor") + 1;
  return 32 - bits;
}

Term slice(const Site& at) {
  Term x = at[0];
  const List starts = at[1].items();
  for (size_t dim = 0; dim < starts.size(); ++dim)
    x = x.slice(static_cast<int64_t>(dim), starts[dim], starts[dim] + item_of(at[2].items(), dim));
  return x;
}

// An index of a row, for each of the row's channels.
Term row_indices(const Site& at) {
  return whole(at[1]).unsqueeze(2).expand(joined(at[1].sizes(), {at[0].size(2)}));
}

void add_rule(Rules& rules, std::string_view name, std::string_view parameters,
              Rule::Decompose decompose) {
  rules.add({{format("tosa.{}.default", name), parameters, std::move(decompose)}});
}

void add_layer_rules(Rules& rules) {
  constexpr std::string_view kConvolution =
      "input, weight, bias, input_zp, weight_zp, pad, stride, dilation";
  add_rule(rules, "CONV2D", kConvolution, convolution);
  add_rule(rules, "CONV3D", kConvolution, convolution);
  add_rule(rules, "DEPTHWISE_CONV2D", kConvolution, depthwise_convolution);
  add_rule(rules, "TRANSPOSE_CONV2D", "input, weight, bias, input_zp, weight_zp, out_pad, stride",
           transposed_convolution);
  add_rule(rules, "MATMUL", "a, b, a_zp, b_zp", [](const Site& at) {
    return centered(at[0], at[2]).op("bmm", {centered(at[1], at[3])});
  });
  for (const std::string_view name : {"AVG_POOL2D", "AVG_POOL2D_ADAPTIVE"})
    add_rule(rules, name, "input, input_zp, output_zp, kernel, stride, pad", average_pool);
  for (const std::string_view name : {"MAX_POOL2D", "MAX_POOL2D_ADAPTIVE"})
    add_rule(rules, name, "input, kernel, stride, pad", max_pool);
  add_rule(rules, "RESIZE", "input, scale, offset, border, mode", resize);
  add_rule(rules, "ARGMAX", "input, axis", same_as("argmax"));
  for (const auto& [name, op] : std::initializer_list<std::pair<const char*, const char*>>{
           {"REDUCE_ALL", "all.dim"},
           {"REDUCE_ANY", "any.dim"},
           {"REDUCE_MAX", "amax"},
           {"REDUCE_MIN", "amin"},
           {"REDUCE_PRODUCT", "prod.dim_int"},
           {"REDUCE_SUM", "sum.dim_IntList"}}) {
    add_rule(rules, name, "input, axis", same_as(op, {true}));
  }
}

void add_elementwise_rules(Rules& rules) {
  using Names = std::initializer_list<std::pair<const char*, const char*>>;
  for (const auto& [name, op] : Names{{"ABS", "abs"},
                                      {"BITWISE_NOT", "bitwise_not"},
                                      {"CEIL", "ceil"},
                                      {"COS", "cos"},
                                      {"ERF", "erf"},
                                      {"EXP", "exp"},
                                      {"FLOOR", "floor"},
                                      {"IDENTITY", "clone"},
                                      {"LOG", "log"},
                                      {"LOGICAL_NOT", "logical_not"},
                                      {"RECIPROCAL", "reciprocal"},
                                      {"RSQRT", "rsqrt"},
                                      {"SIGMOID", "sigmoid"},
                                      {"SIN", "sin"},
                                      {"TANH", "tanh"}}) {
    add_rule(rules, name, "input", same_as(op));
  }
  for (const auto& [name, op] : Names{{"ADD", "add.Tensor"},
                                      {"BITWISE_AND", "bitwise_and.Tensor"},
                                      {"BITWISE_OR", "bitwise_or.Tensor"},
                                      {"BITWISE_XOR", "bitwise_xor.Tensor"},
                                      {"EQUAL", "eq.Tensor"},
                                      {"GREATER", "gt.Tensor"},
                                      {"GREATER_EQUAL", "ge.Tensor"},
                                      {"LOGICAL_AND", "logical_and"},
                                      {"LOGICAL_LEFT_SHIFT", "bitwise_left_shift.Tensor"},
                                      {"LOGICAL_OR", "logical_or"},
                                      {"LOGICAL_XOR", "logical_xor"},
                                      {"MAXIMUM", "maximum"},
                                      {"MINIMUM", "minimum"},
                                      {"POW", "pow.Tensor_Tensor"},
                                      {"SUB", "sub.Tensor"}}) {
    add_rule(rules, name, "a, b", same_as(op));
  }
  add_rule(rules, "INTDIV", "a, b", same_as("div.Tensor_mode", {"trunc"}));
  add_rule(rules, "SELECT", "condition, a, b", same_as("where.self"));
  add_rule(rules, "CLAMP", "input, min, max", same_as("clamp"));
  add_rule(rules, "MUL", "a, b, shift", multiply);
  add_rule(rules, "CLZ", "input", leading_zeros);
  add_rule(rules, "TABLE", "input, table", table);
  add_rule(rules, "CAST", "input, dtype", cast);
  add_rule(rules, "RESCALE",
           "input, multiplier, shift, input_zp, output_zp, scale32, rounding, per_channel, "
           "input_unsigned, output_unsigned, dtype",
           rescale);
  add_rule(rules, "LOGICAL_RIGHT_SHIFT", "a, b",
           [](const Site& at) { return shifted_right(as_unsigned(at[0]), whole(at[1])); });
  add_rule(rules, "ARITHMETIC_RIGHT_SHIFT", "a, b, round", [](const Site& at) {
    const Term shift = whole(at[1]);
    return shifted_right(at[2].flag() ? whole(at[0]) + half_unit(shift) : whole(at[0]), shift);
  });
  add_rule(rules, "NEGATE", "input, input_zp, output_zp", [](const Site& at) {
    if (is_floating(at[0].dtype())) return at[0].op("neg");
    return saturated(summand(at[2]).reshape({}) - centered(at[0], at[1]), at[0].dtype());
  });
}

void add_movement_rules(Rules& rules) {
  add_rule(rules, "CONCAT", "inputs, axis", same_as("cat"));
  add_rule(rules, "RESHAPE", "input, shape", same_as("view_copy"));
  add_rule(rules, "REVERSE", "input, axis", same_as("flip"));
  add_rule(rules, "TILE", "input, multiples", same_as("repeat"));
  add_rule(rules, "TRANSPOSE", "input, order", same_as("permute_copy"));
  add_rule(rules, "SLICE", "input, start, size", slice);
  add_rule(rules, "PAD", "input, padding, filler",
           [](const Site& at) { return padded_with(at[0], 0, at[1], at[2].reshape({})); });
  add_rule(rules, "GATHER", "values, indices", [](const Site& at) {
    return at[0].op("gather", {1, row_indices(at)});
  });
  add_rule(rules, "SCATTER", "values, indices, input", [](const Site& at) {
    return at[0].op("scatter.src", {1, row_indices(at), at[2]});
  });
}

// Every size is a literal by now.
void add_shape_rules(Rules& rules) {
  const auto add_itemwise = [&](std::string_view name, std::string_view parameters,
                                Term (*compute)(int64_t a, int64_t b)) {
    add_rule(rules, name, parameters, [=](const Site& at) {
      const std::vector<int64_t> firsts = at[0].integers();
      const std::vector<int64_t> seconds = at.arguments().back().integers();
      List results;
      for (size_t i = 0; i < firsts.size(); ++i)
        results.push_back(compute(firsts[i], item_of(seconds, i)));
      return Term(results);
    });
  };
  add_itemwise("ADD_SHAPE", "a, b", [](int64_t a, int64_t b) { return Term(a) + b; });
  add_itemwise("SUB_SHAPE", "a, b", [](int64_t a, int64_t b) { return Term(a) - b; });
  add_itemwise("MUL_SHAPE", "a, b", [](int64_t a, int64_t b) { return Term(a) * b; });
  add_itemwise("MAX_SHAPE", "a, b", [](int64_t a, int64_t b) { return Term(std::max(a, b)); });
  add_itemwise("MIN_SHAPE", "a, b", [](int64_t a, int64_t b) { return Term(std::min(a, b)); });
  add_itemwise("MOD_SHAPE", "a, b",
               [](int64_t a, int64_t b) { return a - floor_divide(Term(a), b) * b; });
  add_itemwise("DIV_FLOOR_SHAPE", "a, b",
               [](int64_t a, int64_t b) { return floor_divide(Term(a), b); });
  add_itemwise("DIV_CEIL_SHAPE", "a, b",
               [](int64_t a, int64_t b) { return 0 - floor_divide(Term(-a), b); });
  add_itemwise("EXP2_SHAPE", "a", [](int64_t a, int64_t) { return Term(int64_t{1} << (a & 31)); });
  add_itemwise("LOG2_CEIL_SHAPE", "a", [](int64_t a, int64_t) {
    return Term(std::bit_width(static_cast<uint64_t>(a - 1)));
  });
  add_itemwise("LOG2_FLOOR_SHAPE", "a", [](int64_t a, int64_t) {
    return Term(std::bit_width(static_cast<uint64_t>(a / 2)));
  });
  add_rule(rules, "DIM", "input, axis", [](const Site& at) { return at[0].size(at[1].integer()); });
  add_rule(rules, "CONCAT_SHAPE", "shapes", [](const Site& at) { return at[0]; });
  add_rule(rules, "SLICE_SHAPE", "shape, start, size", [](const Site& at) {
    List items;
    for (int64_t i = 0; i < at[2].integer(); ++i)
      items.push_back(item_of(at[0].items(), at[1].integer() + i));
    return Term(items);
  });
}

}  // namespace

const compiler::Rules& operator_rules() {
  static const Rules rules = [] {
    Rules all;
    add_layer_rules(all);
    add_elementwise_rules(all);
    add_movement_rules(all);
    add_shape_rules(all);
    return all;
  }();
  return rules;
}

}  // namespace etlens::tosa
