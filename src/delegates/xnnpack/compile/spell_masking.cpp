// XNNPACK can neither compare nor choose. These choices are done by arithmetic instead, so that
// attention stays in one call.
#include <etlens/delegates/xnnpack/compile/legalize.h>
#include <etlens/passes/softmax_guard.h>

namespace etlens::xnnpack {
namespace {

using compiler::kInfinity;
using namespace compiler::decompositions;

// 1 for each row along `dim` that has a number above minus infinity, and 0 for the others.
Term open_rows(const CallSite& at, const Term& mask, int64_t dim) {
  const Term x = widened(mask).op("clamp", {Term(), 0});
  const Term gap = x - x.op("clamp", {std::numeric_limits<float>::lowest()});  // 0, or -inf.
  const Term share = at.emit("mean.dim", {(gap + 1).op("clamp", {0}), List{dim}, true});
  return (share * 0x1p40).op("clamp", {Term(), 1}).to(mask.dtype());
}

// The mask is the addend that no product gave.
std::optional<size_t> mask_position(const CallSite& at, const ir::Op& add) {
  for (const size_t scores : {0, 1}) {
    const ir::Op* op = at.function.producer(add.arguments[scores]);
    for (int depth = 0; op != nullptr && depth < 4 && !op->arguments.empty(); ++depth) {
      if (op->op->traits.is_product()) return 1 - scores;
      const bool scales = (op->is("aten::mul.out") || op->is("aten::div.out")) &&
                          at.function.known_number(op->arguments[1]);
      op = scales || op->is(ir::kReshape) ? at.function.producer(op->arguments[0]) : nullptr;
    }
  }
  return std::nullopt;
}

// A row that is wholly masked gets finite scores, and its weights are then multiplied by zero. That
// is worked out on the mask, which is smaller than the scores and the same for every layer.
Term guarded_softmax(const CallSite& at) {
  const ir::Op* softmax = at.producer(at[2], "aten::_softmax.out");
  if (softmax == nullptr || ir::find_softmax_guard(at.function, *softmax) != &at.op) return {};
  Term mask = at.term(softmax->arguments[0]);
  const int64_t dim = mask.wrap(at.term(softmax->arguments[1]).integer()) - mask.rank();
  const ir::Op* source = at.function.producer(mask.argument());
  if (source != nullptr && source->op->traits.is_product()) return at[2];
  Term scores;
  if (const ir::Op* add = at.producer(mask, "aten::add.out")) {
    if (const std::optional<size_t> position = mask_position(at, *add)) {
      scores = at.term(add->arguments[1 - *position]);
      mask = with_rank(at.term(add->arguments[*position]), -dim);
    }
  }
  const Term open = open_rows(at, mask, dim);
  const Term floor = -1 / (1 - open);  // Minus infinity for an open row.
  const Term finite = mask.op("maximum", {floor});
  return (scores.is_none() ? finite : scores + finite).op("_softmax", {dim, false}) * open;
}

// The rows of the result are fewer numbers than those of the weights.
Term with_late_row_factor(const CallSite& at) {
  const ir::Op* scaling = at.producer(at[0], "aten::mul.out");
  if (scaling == nullptr || at.function.only_user(scaling->result()) == nullptr) return {};
  const Term weights = at.term(scaling->arguments[0]);
  const Term factors = at.term(scaling->arguments[1]);
  if (at.producer(weights, "aten::_softmax.out") == nullptr || !equals(factors.size(-1), 1))
    return {};
  return weights.op("matmul", {at[1]}) * factors;
}

bool feeds_softmax(const ir::Function& function, ir::Id id) {
  const auto leads_on = [&](const ir::Op* user) {
    if (user->is("aten::_softmax.out")) return true;
    const bool passes = user->op != nullptr && function.only_user(id) != nullptr &&
                        (user->is("aten::add.out") || user->is("aten::masked_fill.Scalar_out") ||
                         user->op->traits.is(Family::Reshape, Family::Cast, Family::Choice));
    return passes && feeds_softmax(function, user->result());
  };
  return std::ranges::any_of(function[id].users, leads_on);
}

// Clamps the scores to `fill` where they are masked. A masked NaN may get through, so this is done
// only before a softmax, and not for the choices by which models screen NaNs out.
Term masked_scores(const CallSite& at, const Term& scores, const Term& condition, bool masks_if,
                   const Term& fill) {
  if (scores.rank() == 0 || !feeds_softmax(at.function, at.op.result())) return {};
  const Term filled = as_tensor(at, fill, scores.dtype());
  const auto bound = [&](double open) {
    const Term other = at.full({}, open, scores.dtype());
    return masks_if ? choose(condition, filled, other) : choose(condition, other, filled);
  };
  Term capped = scores.op("minimum", {bound(kInfinity)});
  if (at.function.known_number(fill.argument()) == -kInfinity) return capped;
  return capped.op("maximum", {bound(-kInfinity)});
}

Term masked_by_choice(const CallSite& at) {
  if (at[1].rank() == 0) return masked_scores(at, at[2], at[0], true, at[1]);
  return at[2].rank() == 0 ? masked_scores(at, at[1], at[0], false, at[2]) : Term();
}

// The stock `where` takes ten times as long over a mask as a cast does.
Term additive_mask(const CallSite& at) {
  const double yes = at.function.known_number(at[1].argument()).value_or(NAN);
  const double no = at.function.known_number(at[2].argument()).value_or(NAN);
  if (!std::isfinite(yes + no) || (yes != 0 && no != 0) || at[0].dtype() != DType::Bool) return {};
  const Term flags = at[0].to(at.result_type().dtype);
  return no == 0 ? flags * at[1] : (1 - flags) * at[2];
}

// where(x > 0, x, x * slopes)
Term restored_prelu(const CallSite& at) {
  const ir::Op* test = at.producer(at[0], "aten::gt.Scalar_out");
  const ir::Op* product = at.producer(at[2], "aten::mul.out");
  const ir::Id x = id_of(at[1]);
  if (test == nullptr || product == nullptr || test->arguments[0] != x ||
      at.function.known_number(test->arguments[1]) != 0) {
    return {};
  }
  for (const size_t side : {0, 1}) {
    if (product->arguments[side] != x) continue;
    return at[1].op("_prelu_kernel", {at.term(product->arguments[1 - side])});
  }
  return {};
}

}  // namespace

void add_masking_spellings(Spellings& spellings) {
  spellings.insert({
      {"aten::masked_fill.Scalar_out",
       [](const CallSite& at) { return masked_scores(at, at[0], at[1], true, at[2]); }},
      {"aten::matmul.out", with_late_row_factor},
      {"aten::where.self_out", guarded_softmax},
      {"aten::where.self_out", additive_mask},
      {"aten::where.self_out", masked_by_choice},
      {"aten::where.self_out", restored_prelu},
  });
}

}  // namespace etlens::xnnpack
