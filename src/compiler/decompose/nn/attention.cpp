#include <algorithm>
#include <cmath>

#include <etlens/compiler/decompose/lowering.h>
#include <etlens/compiler/decompose/rule_helpers.h>

namespace etlens::compiler::decompositions {
namespace {

constexpr double kFarBelowAnyScore = -1e30;
constexpr std::string_view kBroadcastingProduct = "aten::matmul.out";

// Repeats each head of keys or values for the query heads that share it.
Term with_heads(const Term& x, const Term& heads) {
  const Term repeats = floor_divide(heads, x.size(-3));
  if (repeats.known_integer() == 1) return x;
  const List matrix = sizes_from(x, -2);
  const Term copies =
      x.unsqueeze(-3).expand(joined(sizes_before(x, -2), joined({repeats}, matrix)));
  return reshape_from(copies, -4, joined({heads}, matrix));
}

// Undoes `with_heads`, which many models spell out before they call attention.
Term without_repeated_heads(const Term& x) {
  const ir::Function& function = x.lowering()->function();
  const ir::Op* last = function.producer(x.argument());
  if (last != nullptr && last->op->traits.is(Family::Cast)) {
    const Term narrow(x.lowering(), last->arguments[0]);
    const Term shared = without_repeated_heads(narrow);
    return id_of(shared) == id_of(narrow) ? x : shared.to(x.dtype());
  }
  const ir::Op* expand =
      last != nullptr && last->is(ir::kReshape) ? function.producer(last->arguments[0]) : nullptr;
  if (expand == nullptr || !expand->op->traits.is(Family::Expand) || x.rank() != 4) return x;
  const Term source(x.lowering(), expand->arguments[0]);
  const Shape& from = x.lowering()->type(source).sizes;
  const Shape& to = x.lowering()->type(x).sizes;
  const bool repeats_heads = from.size() == 5 && from == Shape{to[0], from[1], 1, to[2], to[3]} &&
                             function.type(expand->result()).sizes ==
                                 Shape{to[0], from[1], floor_divide(to[1], from[1]), to[2], to[3]};
  return repeats_heads ? source.op("squeeze.dim", {2}) : x;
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

Term batched_product(const Site& at, const Term& a, const Term& b, const List& batch) {
  if (at.keeps(kBroadcastingProduct)) return a.op("matmul", {b});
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

  double factor() const {
    return scale.is_none() ? 1 / std::sqrt(query.size(-1).real()) : scale.real();
  }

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
    const List batch = at.keeps(kBroadcastingProduct) ? List() : common_batch({q, k, v});

    Term scores = batched_product(at, factor() == 1 ? q : q * factor(), k.transpose(-2, -1), batch);
    const Masking masking = Masking::of(at, full_mask(at), q.dtype());
    scores = scale_and_shift(scores, {}, masking.bias);
    Term result;
    if (at.keeps("etlens::attention.out") && q.dtype() == DType::Float32 && batch.size() == 2 &&
        !q.may_have_size(-1, 0)) {  // The scores are then dead code, unless the caller uses them.
      result = at.emit("etlens.attention.default", {with_batch(q, batch), with_batch(k, batch),
                                                    with_batch(v, batch), masking.bias, factor()});
    } else {
      const Term weights = scores.op(masking.needs_guard ? "_safe_softmax" : "softmax.int", {-1});
      result = batched_product(at, weights, v, batch);
    }
    if (!is_causal.flag()) result = scale_and_shift(result, masking.open_rows, {});
    return {result.reshape(sizes_from(result, -rank)), scores};
  }

  void share_heads() {
    key = with_heads(key, query.size(-3));
    value = with_heads(value, query.size(-3));
  }

  // Where query heads share keys and values, the heads of a group go in a dimension in front. The
  // products then broadcast over it, and nothing is repeated. None if that does not apply.
  Term attend_by_groups(const Site& at) const {
    // With two dynamic sizes, the further reshapes would cost more than they save.
    if (query.rank() != 4 || query.lowering()->type(query).dynamic_size_count() > 1) return {};
    Attention grouped = *this;
    grouped.key = without_repeated_heads(key);
    grouped.value = without_repeated_heads(value);
    const auto heads_of = [](const Term& x) { return x.size(-3).known_integer().value_or(0); };
    const int64_t groups = key.rank() == 4 && value.rank() == 4 ? heads_of(grouped.key) : 0;
    const bool has_one_mask = mask.is_none() || mask.rank() < 3 || heads_of(mask) == 1;
    if (groups == 0 || groups != heads_of(grouped.value) || groups >= heads_of(query) ||
        !has_one_mask) {
      return {};
    }
    grouped.query =
        unflatten(query, 1, {groups, heads_of(query) / groups}).permute({2, 0, 1, 3, 4});
    const Term result = grouped.attend(at).first.permute({1, 2, 0, 3, 4});
    return reshape_before(result, 3, {result.size(0), heads_of(query)});
  }
};

Term scaled_dot_product(const Site& at) {
  Attention attention{at[0], at[1], at[2], at[3], at[4], at[5], at[6]};
  if (at.keeps(kBroadcastingProduct) && at[0].is_tensor() &&
      !at[0].lowering()->repeats_shared_heads) {
    if (Term result = attention.attend_by_groups(at); !result.is_none()) return result;
  }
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

// Of the query, the key and the value. The arguments start with the result's gradient.
Term flash_attention_gradients(const Site& at) {
  Attention attention{at[1], at[2], at[3], at[8], at[6], at[7], at[9]};
  attention.share_heads();
  // Not from `logsumexp`: where export decomposes the forward call, that is something else.
  const Term weights = attention.attend(at).second.op("_safe_softmax", {-1});
  const Term of_weights = at[0].op("matmul", {attention.value.op("mT")});
  const Term of_scores =
      weights * (of_weights - sum_over(at[0] * at[4], -1, true)) * attention.factor();
  const auto per_shared_head = [&](const Term& x) {
    return sum_over(unflatten(x, 1, {at[2].size(1), -1}), 2);
  };
  return List{of_scores.op("matmul", {attention.key}),
              per_shared_head(of_scores.op("mT").op("matmul", {at[1]})),
              per_shared_head(weights.op("mT").op("matmul", {at[0]}))};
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
      {"_scaled_dot_product_flash_attention_for_cpu_backward",
       "grad_out, query, key, value, out, logsumexp, dropout_p, is_causal, attn_mask=None, "
       "scale=None",
       flash_attention_gradients},
  });
}

}  // namespace etlens::compiler::decompositions
