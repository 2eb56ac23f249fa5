#include <etlens/analysis/compare/operator_traits.h>
#include <etlens/analysis/compare/references.h>

namespace etlens::comparing {
namespace {

bool is_same_object(const Value& a, const Value& b) {
  const auto* ours = std::get_if<Tensor>(&a);
  const auto* theirs = std::get_if<Tensor>(&b);
  if (ours == nullptr || theirs == nullptr) return same_bits(a, b);
  return ours->data == theirs->data && ours->sizes == theirs->sizes;
}

// Empty where the operands have no error to inherit. Nothing if the reference cannot be had.
std::optional<std::vector<Value>> results_on_references(const Step& step, Evaluator& evaluator) {
  std::vector<Value> references;
  bool has_error = false;
  for (const Fact* operand : step.operands) {
    if (!operand->lineage.reference) return std::nullopt;
    references.push_back(*operand->lineage.reference);
    has_error |= !is_same_object(references.back(), operand->value);
  }
  if (!has_error) return std::vector<Value>();
  try {
    return evaluator(step.placed, references);
  } catch (const Error&) {
    return std::nullopt;
  }
}

Lineage inherited_lineage(const CheckedStep& checked, const Counterpart* counterpart) {
  constexpr double kUnrelated = -std::numeric_limits<double>::infinity();
  Lineage lineage;
  for (const Fact* operand : checked.step->operands) {
    const bool is_input = operand->producer.node == nullptr && !operand->is_constant;
    const bool may_differ =
        is_input && counterpart != nullptr && !counterpart->facts().has_same_inputs;
    lineage.agreement_db =
        std::min(lineage.agreement_db, may_differ ? kUnrelated : operand->lineage.agreement_db);
    lineage.follows_fault |= operand->lineage.follows_fault;
    lineage.is_repeatable &= operand->lineage.is_repeatable;
    lineage.cancelled_rounding =
        std::max(lineage.cancelled_rounding, operand->lineage.cancelled_rounding);
    if (operand->lineage.drift && (!lineage.drift || operand->lineage.drift < lineage.drift)) {
      lineage.drift = operand->lineage.drift;
    }
  }
  if (checked.has_tie || is_unrepeatable(checked.step->node())) {
    lineage.agreement_db = kUnrelated;
    lineage.is_repeatable = false;
  }
  return lineage;
}

// `reference` in the shape of `tensor`, if the two can be compared.
std::optional<Tensor> comparable_with(const Tensor& tensor, const Value& reference) {
  std::optional<Tensor> other = as_tensor(reference);
  if (!other || !other->has_data() || other->numel() != tensor.numel() ||
      is_floating(other->dtype) != is_floating(tensor.dtype)) {
    return std::nullopt;
  }
  // Lowering folds and unfolds batch dimensions, but anything else is another value.
  const bool is_folded = other->rank() != tensor.rank() &&
                         (tensor.numel() == 1 || other->sizes.back() == tensor.sizes.back());
  if (other->sizes != tensor.sizes && !is_folded) return std::nullopt;
  return other->reshaped(tensor.sizes);
}

}  // namespace

std::vector<bool> pass_on_lineage(const CheckedStep& checked,
                                  const std::vector<PartnerResult>& partners,
                                  const Counterpart* counterpart, Evaluator& evaluator) {
  Step& step = *checked.step;
  const Lineage inherited = inherited_lineage(checked, counterpart);
  std::vector<bool> has_partner(step.results.size());
  std::optional<std::vector<Value>> on_references;
  bool was_evaluated = false;
  for (size_t i = 0; i < step.results.size(); ++i) {
    Fact& result = step.results[i];
    Lineage& lineage = result.lineage = inherited;
    if (!result.is_known() || !step.is_used[i]) continue;

    // A float model has the value that a quantize and its dequantize pass on.
    std::optional<Value> partner;
    if (i < partners.size() && partners[i].tensor) partner = *partners[i].tensor;
    if (counterpart != nullptr && !partner && !step.operands.empty()) {
      const Lineage& source = step.operands[0]->lineage;
      if (is_quantize(step.node())) lineage.unrounded_reference = source.reference;
      if (is_dequantize(step.node())) partner = source.unrounded_reference;
    }
    if (partner && result.tensor() != nullptr) {
      if (const std::optional<Tensor> tensor = comparable_with(*result.tensor(), *partner)) {
        lineage.reference = *tensor;
        has_partner[i] = true;
        continue;
      }
    }

    const Check& check = checked.checks[i];
    if (checked.has_tie || (!check.is_judged() && check.outcome != Check::Outcome::Untraced)) {
      lineage.reference = result.value;
      continue;
    }
    if (!std::exchange(was_evaluated, true)) on_references = results_on_references(step, evaluator);
    if (!on_references) continue;
    if (!on_references->empty()) {
      lineage.reference = (*on_references)[i];
    } else {
      const bool has_error = check.is_judged() && (check.mismatch || check.mismatch.max_error > 0);
      lineage.reference = has_error ? check.expected.value : result.value;
    }
  }
  return has_partner;
}

}  // namespace etlens::comparing
