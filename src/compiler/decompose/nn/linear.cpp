#include <etlens/compiler/decompose/rule_helpers.h>

namespace etlens::compiler::decompositions {
namespace {

// Whether it has a float32 matrix with something in it, and no bias or one number per row.
bool is_plain_linear(const Term& input, const Term& weight, const Term& bias) {
  return input.dtype() == DType::Float32 && weight.rank() == 2 && !weight.may_have_size(1, 0) &&
         (bias.is_none() || (bias.rank() == 1 && !bias.may_have_size(0, 1)));
}

Term linear(const Site& at) {
  const Term& weight = at[1];
  const Term& bias = at[2];
  if (at.keeps("aten::linear.out") && is_plain_linear(at[0], weight, bias)) {
    return at.emit("linear", {at[0], weight, bias});
  }
  const List batch = sizes_before(at[0], -1);
  const Term rows = at[0].rank() == 2 ? at[0] : reshape_before(at[0], -1, {product_of(batch)});
  const Term matrix = weight.rank() == 1 ? weight.unsqueeze(1) : weight.transpose(0, 1);
  const bool fuses_bias = !bias.is_none() && bias.rank() == 1;
  const Term product = fuses_bias ? bias.op("addmm", {rows, matrix}) : rows.op("mm", {matrix});
  const Term result = product.reshape(joined(batch, sizes_before(weight, -1)));
  return scale_and_shift(result, {}, fuses_bias ? Term() : bias);
}

Term bilinear(const Site& at) {
  const Term& weight = at[2];
  const List outer = sizes_before(weight, 2);
  const Term right = at[1].op("linear", {reshape_before(weight, 2, {product_of(outer)})});
  const Term terms = unflatten(right, -1, outer) * at[0].unsqueeze(-2);
  return scale_and_shift(sum_over(terms, last_dims(terms, 1)), {}, at[3]);
}

// The general form of bilinear: each operand gains the dimensions in its list.
Term trilinear(const Site& at) {
  List factors;
  for (size_t i = 0; i < 3; ++i) {
    factors.push_back(at[i]);
    for (const int64_t dim : at[3 + i].integers()) factors[i] = factors[i].unsqueeze(dim);
  }
  return sum_over(factors[0] * factors[1] * factors[2], at[6]);
}

// Whether each bag, a row, holds each of the indices.
Term bag_members(const Site& at, const Term& indices, const Term& offsets, bool has_last_offset) {
  const Term count = indices.size(0);
  Term bounds = offsets;
  if (!has_last_offset)
    bounds = concatenate(at, {offsets, at.full({1}, count, offsets.dtype())}, 0);
  const Term is_past = at.arange(count, offsets.dtype()).op("ge.Tensor", {bounds.unsqueeze(1)});
  return is_past.slice(0, 0, -1).op("logical_xor", {is_past.slice(0, 1, bounds.size(0))});
}

// Leaves out the results after the first, which serve only the backward pass.
Term embedding_bag(const Site& at, const Term& padding) {
  constexpr int64_t kMean = 1;
  constexpr int64_t kMax = 2;
  const Term& indices = at[1];
  const int64_t mode = at[3].integer();
  Term members = bag_members(at, indices, at[2], at[5].flag());
  if (!padding.is_none()) members = members.op("logical_and", {indices.op("ne.Scalar", {padding})});

  const Term rows = widened(at[0].op("embedding", {indices}));
  const Term shares = members.to(rows.dtype());
  const Term counts = sum_over(shares, last_dims(shares, 1), true);
  if (mode == kMax) {
    const Term largest = choose(members.unsqueeze(2), rows, -kInfinity).op("amax", {Term(List{1})});
    return choose(counts.op("gt.Scalar", {0}), largest, 0);
  }
  Term sums = scale_and_shift(shares, at[4], {}).op("mm", {rows});
  if (mode != kMean) return sums;
  return sums / counts.op("clamp", {1});
}

}  // namespace

void add_linear_rules(Rules& rules) {
  constexpr std::string_view kBag =
      "weight, indices, offsets, mode=0, per_sample_weights=None, include_last_offset=False, "
      "padding_idx=None";
  rules.add({
      {"linear", "input, weight, bias=None", linear},
      {"embedding_bag embedding_bag.padding_idx", kBag,
       [](const Site& at) {
         const bool counts_from_end = !at[6].is_none() && at[6].integer() < 0;
         return embedding_bag(at, counts_from_end ? at[0].size(0) + at[6] : at[6]);
       }},
      // For these two, a negative index means that no row is padding.
      {"_embedding_bag _embedding_bag_forward_only", kBag,
       [](const Site& at) { return embedding_bag(at, at[6]); }},
  });
  rules.add_in_float32({
      {"bilinear", "input1, input2, weight, bias=None", bilinear},
      {"_trilinear", "i1, i2, i3, expand1, expand2, expand3, sumdim", trilinear},
  });
}

}  // namespace etlens::compiler::decompositions
