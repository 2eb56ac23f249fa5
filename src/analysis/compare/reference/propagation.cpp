#include <etlens/analysis/compare/reference/propagation.h>

namespace etlens::comparing {
namespace {

bool is_same_object(const Value& a, const Value& b) {
  const auto* ours = std::get_if<Tensor>(&a);
  const auto* theirs = std::get_if<Tensor>(&b);
  if (ours == nullptr || theirs == nullptr) return same_bits(a, b);
  return ours->data == theirs->data && ours->sizes == theirs->sizes;
}

// The step's results on its operands' reference values. Empty if those are the operands themselves,
// so that nothing need be computed. Nothing if one is unknown, or the operator refuses them.
std::optional<std::vector<Value>> results_on_references(const Step& step, Evaluator& evaluator,
                                                        std::vector<std::string>& omissions) {
  std::vector<Value> references;
  bool has_error = false;
  for (const TrackedValue* operand : step.operands) {
    if (!operand->propagated.reference) return std::nullopt;
    references.push_back(*operand->propagated.reference);
    has_error |= !is_same_object(references.back(), operand->value);
  }
  if (!has_error) return std::vector<Value>();
  try {
    return evaluator(step.placed, references);
  } catch (const Error& error) {
    omissions.push_back(
        format("{} refuses the reference's operands, so the rows after it may lack their inherited "
               "error: {}.",
               step.node().op, error.cause()));
    return std::nullopt;
  }
}

PropagatedState inherited_state(const CheckedStep& checked, const ReferenceCall* reference) {
  const bool inputs_may_differ = reference != nullptr && !reference->info().has_same_inputs;
  PropagatedState state;
  for (const TrackedValue* operand : checked.step->operands) {
    const PropagatedState& from = operand->propagated;
    const bool is_input = operand->producer.node == nullptr && !operand->is_constant;
    state.agreement_db = std::min(state.agreement_db,
                                  is_input && inputs_may_differ ? -kInfinity : from.agreement_db);
    state.follows_fault |= from.follows_fault;
    state.is_repeatable &= from.is_repeatable;
    state.cancelled_rounding = std::max(state.cancelled_rounding, from.cancelled_rounding);
    if (from.drift_source && (!state.drift_source || from.drift_source < state.drift_source)) {
      state.drift_source = from.drift_source;
    }
  }
  if (checked.has_tie || checked.step->traits.is_unrepeatable) {
    state.agreement_db = -kInfinity;
    state.is_repeatable = false;
  }
  return state;
}

// `reference` in the shape of `tensor`, if the two can be compared.
std::optional<Tensor> comparable_with(const Tensor& tensor, const Value& reference) {
  std::optional<Tensor> other = as_tensor(reference);
  if (!other || !other->has_data() || other->numel() != tensor.numel() ||
      is_inexact(other->dtype) != is_inexact(tensor.dtype)) {
    return std::nullopt;
  }
  // Lowering folds and unfolds batch dimensions, but anything else is another value.
  const bool is_folded = other->rank() != tensor.rank() &&
                         (tensor.numel() == 1 || other->sizes.back() == tensor.sizes.back());
  if (other->sizes != tensor.sizes && !is_folded) return std::nullopt;
  return other->reshaped(tensor.sizes);
}

}  // namespace

std::vector<bool> propagate_state(const CheckedStep& checked, const ReferenceCall* reference,
                                  const std::vector<ReferenceResult>& paired, Evaluator& evaluator,
                                  std::vector<std::string>& omissions) {
  Step& step = *checked.step;
  const PropagatedState inherited = inherited_state(checked, reference);
  std::vector<bool> has_partner(step.results.size());
  std::optional<std::vector<Value>> on_references;
  bool was_evaluated = false;
  for (size_t i = 0; i < step.results.size(); ++i) {
    TrackedValue& result = step.results[i];
    PropagatedState& propagated = result.propagated = inherited;
    if (!result.is_known() || !step.is_used[i]) continue;

    // A float model has no quantize and dequantize, so the reference value passes through the two.
    std::optional<Value> partner;
    if (i < paired.size() && paired[i].tensor) partner = *paired[i].tensor;
    if (reference != nullptr && !partner && !step.operands.empty()) {
      const PropagatedState& source = step.operands[0]->propagated;
      if (step.traits.is(Family::Quantize)) propagated.unrounded_reference = source.reference;
      if (step.traits.is(Family::Dequantize)) partner = source.unrounded_reference;
    }
    if (partner && result.tensor() != nullptr) {
      if (const std::optional<Tensor> tensor = comparable_with(*result.tensor(), *partner)) {
        propagated.reference = *tensor;
        has_partner[i] = true;
        continue;
      }
    }

    const Check& check = checked.checks[i];
    // After a tie, or where nothing could be computed, the traced result is the only reference.
    if (checked.has_tie || (!check.was_compared() && check.outcome != Check::Outcome::Untraced)) {
      propagated.reference = result.value;
      continue;
    }
    if (!std::exchange(was_evaluated, true))
      on_references = results_on_references(step, evaluator, omissions);
    if (!on_references) continue;
    if (!on_references->empty()) {
      propagated.reference = (*on_references)[i];
    } else {
      const bool has_error =
          check.was_compared() && (check.mismatch || check.mismatch.max_error > 0);
      propagated.reference = has_error ? check.expected.value : result.value;
    }
  }
  return has_partner;
}

}  // namespace etlens::comparing
