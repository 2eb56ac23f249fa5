#include <cmath>

#include <etlens/analysis/compare/findings/messages.h>
#include <etlens/analysis/compare/findings/non_finite.h>
#include <etlens/analysis/compare/operator_traits.h>
#include <etlens/core/element_reader.h>

namespace etlens::comparing {
namespace {

bool spells_non_finite(const Node& node) {
  return std::any_of(node.inputs.begin(), node.inputs.end(), [](const Node::Input& input) {
    const auto* number = input.argument.get_if<double>();
    return number != nullptr && !std::isfinite(*number);
  });
}

WorstElement first_of_kind(const Tensor& tensor, bool wants_nan) {
  int64_t position = 0;
  ElementReader reader(tensor);
  for (auto block = reader.next(); !block.empty(); block = reader.next()) {
    for (const double element : block) {
      if (wants_nan ? std::isnan(element) : std::isinf(element)) {
        return {index_at(position, tensor.sizes), element, element};
      }
      ++position;
    }
  }
  return {};
}

// ", such as -0.5", for an operator that works element by element.
std::string operand_at(const Step& step, const Tensor& result, const Dims& index) {
  const Tensor* source = step.operands.empty() ? nullptr : step.operands[0]->tensor();
  if (source == nullptr || source->sizes != result.sizes || step.operands.size() > 1 ||
      arithmetic_of(step.node()) == Rounding::Accumulating) {
    return {};
  }
  int64_t offset = 0;
  for (size_t dim = 0; dim < index.size(); ++dim) offset += index[dim] * source->strides[dim];
  return format(", such as {:.7g}",
                load_as_double(source->dtype, source->data + offset * size_of(source->dtype)));
}

bool holds_integers(const TrackedValue& tracked) {
  const Tensor* tensor = tracked.tensor();
  return tensor != nullptr && !is_floating(tensor->dtype) && tensor->dtype != DType::Bool;
}

// A cast leaves an arbitrary integer for a NaN or an infinity, so nothing shows where that goes. It
// is harmless if a choice drops it, as in T5's position buckets, before anything else uses it.
void follow_through_integers(const Step& step, const TrackedValue& operand, TrackedValue& result,
                             Anomaly& non_finite_source) {
  if (is_choice(step.node())) return;
  if (holds_integers(result)) {
    result.propagated.non_finite_source = operand.propagated.non_finite_source;
  } else {
    non_finite_source.is_confirmed = true;
  }
}

// Upstream gives the steps of a decomposed operator one handle, which a quantize only borrows.
bool are_of_one_operator(const Node& producer, const Node& reader) {
  const Origin& origin = producer.origin;
  if (!origin.source_node.empty()) {
    return origin.source_node == reader.origin.source_node &&
           origin.stack_trace == reader.origin.stack_trace;
  }
  return origin.debug_handle != 0 && origin.debug_handle == reader.origin.debug_handle &&
         !is_quantize(reader);
}

// An infinity is as good as any number to compare with. And one that an operator's decomposition
// both makes and consumes is only its way to a finite result.
bool ends_infinity_soundly(const Node& reader, const Anomaly& non_finite_source) {
  return is_ordering(reader) || (non_finite_source.is_mask && takes_masks(reader)) ||
         (non_finite_source.producer != nullptr &&
          are_of_one_operator(*non_finite_source.producer, reader));
}

}  // namespace

void propagate_non_finite(const Step& step, TrackedValue& result, NonFiniteCounts counts,
                          Anomalies& anomalies) {
  result.propagated.non_finite_source.reset();
  for (const TrackedValue* operand : step.operands) {
    if (!operand->propagated.non_finite_source) continue;
    Anomaly& non_finite_source = anomalies[*operand->propagated.non_finite_source];
    const bool is_nan = non_finite_source.divergence.kind == Divergence::Kind::Nan;
    if (!is_nan && !counts.any() && !holds_integers(*operand) &&
        ends_infinity_soundly(step.node(), non_finite_source))
      continue;
    const bool makes_integers = holds_integers(result) && is_cast(step.node());
    if (!non_finite_source.is_intended && (makes_integers || holds_integers(*operand))) {
      follow_through_integers(step, *operand, result, non_finite_source);
    } else if (is_nan ? counts.nan > 0 : counts.any()) {
      const AnomalyId held = result.propagated.non_finite_source;
      if (!held || (anomalies[*held].is_intended && !non_finite_source.is_intended)) {
        result.propagated.non_finite_source = operand->propagated.non_finite_source;
      }
    } else if (!non_finite_source.is_intended && !is_guard(step.node())) {
      non_finite_source.is_confirmed = true;
    }
  }
}

std::optional<Anomaly> find_new_non_finite(const Step& step, const TrackedValue& result,
                                           NonFiniteCounts counts, const Anomalies& anomalies) {
  const AnomalyId inherited = result.propagated.non_finite_source;
  if (!counts.any() || result.is_uncertain || (inherited && !anomalies[*inherited].is_intended))
    return {};
  NonFiniteCounts before;
  const TrackedValue* weight = nullptr;
  for (const TrackedValue* operand : step.operands) {
    if (!operand->is_known()) return std::nullopt;
    const std::optional<Tensor> tensor = as_tensor(operand->value);
    const NonFiniteCounts own = tensor ? count_non_finite(*tensor) : NonFiniteCounts();
    before = {before.nan + own.nan, before.inf + own.inf};
    if (own.any() && operand->is(Derivation::Kind::Weight)) weight = operand;
  }
  const bool is_nan = counts.nan > 0;
  const bool is_new = before.nan == 0 && (is_nan || before.inf == 0);
  if (!is_new && (weight == nullptr || inherited)) return std::nullopt;

  const Tensor& tensor = *result.tensor();
  Anomaly anomaly{.divergence = {.kind = is_nan ? Divergence::Kind::Nan : Divergence::Kind::Inf,
                                 .worst = first_of_kind(tensor, is_nan)},
                  .producer = &step.node(),
                  .is_intended = !is_new || spells_non_finite(step.node()),
                  .is_mask = !is_nan && summarize_elements(tensor).max != INFINITY};
  const std::string origin =
      !is_new               ? format("which it takes from the weight {}", weights_behind(*weight))
      : anomaly.is_intended ? "which the model asks for, but which reach an output"
      : before.inf > 0
          ? "born from infinite operands"
          : "born from finite operands" + operand_at(step, tensor, anomaly.divergence.worst->index);
  anomaly.divergence.message =
      format("{} of {} are {}, {}", with_commas(is_nan ? counts.nan : counts.inf),
             counted(tensor.numel(), "element"), is_nan ? "NaN" : "infinite", origin);
  return anomaly;
}

}  // namespace etlens::comparing
