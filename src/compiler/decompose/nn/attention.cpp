#include <algorithm>
#include <cmath>

#include <etlens/compiler/decompose/rule_helpers.h>

namespace etlens::compiler::decompositions {
namespace {

constexpr double kFarBelowAnyScore = -1e30;

// Repeats each head of keys or values for the query heads that share it.
Term with_heads(const Term& x, const Term& heads) {
  const Term repeats = floor_divide(heads, x.size(-3));
  if (repeats.known_integer() == 1) return x;
  const List matrix = sizes_from(x, -2);
  const Term repeated =
      x.unsqueeze(-3).expand(joined(sizes_before(x, -2), joined({repeats}, matrix)));
  return reshape_from(repeated, -4, joined({heads}, matrix));
}

// The leading sizes that operands of one rank broadcast to.
List common_batch(const List& operands) {
  List batch = sizes_before(operands[0], -2);
  for (const Term& operand : operands) {
    for (int64_t dim = 0; dim < std::ssize(batch); ++dim) {
      if (batch[dim].known_integer() == 1) batch[dim] = operand.size(dim);
    }
  }
  return batch;
}

Term with_batch(const Term& x, const List& batch) {
  bool broadcasts = false;
  for (int64_t dim = 0; dim < std::ssize(batch); ++dim) {
    broadcasts |= x.size(dim).known_integer() == 1 && batch[dim].known_integer() != 1;
  }
  return broadcasts ? x.expand(joined(batch, sizes_from(x, -2))) : x;
}

// As an operand of bmm.
Term stacked(const Term& x, const List& batch) {
  return reshape_before(with_batch(x, batch), -2, {product_of(batch)});
}

Term batched_product(const Term& a, const Term& b, const List& batch) {
  return reshape_before(stacked(a, batch).op("bmm", {stacked(b, batch)}), 1, batch);
}

// A row that sees no key must give zeros. Guarding the softmax takes five passes over the scores,
// so where it can, this works on the mask instead, which is smaller and which layers share.
struct Masking {
  Term bias;       // To add to the scores, or None.
  Term open_rows;  // To multiply the result with, or None.
  bool needs_guard = false;

  static Masking of(const Site& at, const Term& mask, DType dtype) {
    if (mask.is_none()) return {};
    if (mask.dtype() != DType::Bool) return {mask.to(dtype), {}, true};
    const Term zero = at.full({}, 0, dtype);
    return {choose(mask, zero, kFarBelowAnyScore), mask.op("any.dim", {-1, true}).to(dtype)};
  }
};

struct Attention {
  Term query, key, value, mask, dropout, is_causal, scale;

  // The given mask, or the causal one.
  Term full_mask(const Site& at) const {
    if (!is_causal.flag()) return mask;
    require(mask.is_none(), "it has both a mask and is_causal, but only one is expected");
    const Term queries = at.arange(query.size(-2)).unsqueeze(1);
    return at.arange(key.size(-2)).op("le.Tensor", {queries});
  }

  // The result and the scores, in the spelling that the tuned runtime fuses, which has four
  // dimensions.
  std::pair<Term, Term> attend(const Site& at) const {
    require(dropout.real() == 0,
            "its dropout is {}, but 0 is expected; call eval() on the model before exporting it",
            dropout.real());
    const int64_t rank = std::max({query.rank(), key.rank(), value.rank()});
    const auto lifted = [&](const Term& x) { return with_rank(x, std::max<int64_t>(rank, 4)); };
    const Term q = lifted(query);
    const Term k = lifted(key);
    const Term v = lifted(value);
    const List batch = common_batch({q, k, v});
    const double factor = scale.is_none() ? 1 / std::sqrt(q.size(-1).real()) : scale.real();

    Term scores = batched_product(factor == 1 ? q : q * factor, k.transpose(-2, -1), batch);
    const Masking masking = Masking::of(at, full_mask(at), q.dtype());
    scores = scale_and_shift(scores, {}, masking.bias);
    Term result;
    if (at.keeps("etlens::attention.out") && q.dtype() == DType::Float32 && batch.size() == 2 &&
        !q.may_have_size(-1, 0)) {  // The scores are then dead code, unless the caller uses them.
      result = at.emit("etlens.attention.default", {with_batch(q, batch), with_batch(k, batch),
                                                    with_batch(v, batch), masking.bias, factor});
    } else {
      const Term weights = scores.op(masking.needs_guard ? "_safe_softmax" : "softmax.int", {-1});
      result = batched_product(weights, v, batch);
    }
    if (!is_causal.flag()) result = scale_and_shift(result, masking.open_rows, {});
    return {result.reshape(sizes_from(result, -rank)), scores};
  }

  void share_heads() {
    key = with_heads(key, query.size(-3));
    value = with_heads(value, query.size(-3));
  }
};

Term scaled_dot_product(const Site& at) {
  Attention attention{at[0], at[1], at[2], at[3], at[4], at[5], at[6]};
  if (at[7].flag()) attention.share_heads();
  return attention.attend(at).first;
}

Term flash_attention(const Site& at) {
  Attention attention{at[0], at[1], at[2], at[5], at[3], at[4], at[6]};
  attention.share_heads();
  const auto [result, scores] = attention.attend(at);
  // PyTorch gives 0 for a row that sees no key.
  const Term totals = scores.op("logsumexp", {last_dims(scores, 1), false});
  return List{result, choose(totals.op("le.Scalar", {kFarBelowAnyScore / 2}), 0, totals)};
}

}  // namespace

void add_attention_rules(Rules& rules) {
  rules.add_in_float32({
      {"scaled_dot_product_attention",
       "query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, scale=None, "
       "enable_gqa=False",
       scaled_dot_product},
      {"_scaled_dot_product_flash_attention_for_cpu",
       "query, key, value, dropout_p=0.0, is_causal=False, attn_mask=None, scale=None",
       flash_attention},
  });
}

}  // namespace etlens::compiler::decompositions
