#include <cmath>

#include <etlens/analysis/compare/findings/non_finite.h>
#include <etlens/core/element_reader.h>
#include <etlens/ops/elements.h>

namespace etlens::comparing {
namespace {

bool spells_non_finite(const Node& node) {
  return std::ranges::any_of(node.inputs, [](const Node::Input& input) {
    const auto* number = input.argument.get_if<double>();
    return number != nullptr && !std::isfinite(*number);
  });
}

std::optional<WorstElement> first_of_kind(const Tensor& tensor, bool wants_nan) {
  std::optional<WorstElement> first;
  const int64_t parts = is_complex(tensor.dtype) ? 2 : 1;
  for_each_element(as_reals(tensor), [&](double element, int64_t position) {
    if (first || !(wants_nan ? std::isnan(element) : std::isinf(element))) return;
    first = {index_at(position / parts, tensor.sizes), element, element};
  });
  return first;
}

// ", such as -0.5", for an operator that works element by element.
std::string operand_at(const Step& step, const Tensor& result, const Dims& index) {
  const Tensor* source = step.operands.empty() ? nullptr : step.operands[0]->tensor();
  if (source == nullptr || source->sizes != result.sizes || step.operands.size() > 1 ||
      step.traits.rounding == Rounding::Accumulating) {
    return {};
  }
  const int64_t offset = offset_of(*source, index) * static_cast<int64_t>(size_of(source->dtype));
  return format(", such as {:.7g}", load_as_double(source->dtype, source->data + offset));
}

bool holds_integers(const TrackedValue& tracked) {
  const Tensor* tensor = tracked.tensor();
  return tensor != nullptr && !is_inexact(tensor->dtype) && tensor->dtype != DType::Bool;
}

// Whether both are steps of one decomposed operator. Upstream gives such steps one debug handle,
// but also gives it to the quantize that follows them.
bool are_of_one_operator(const Node& producer, const Step& reader) {
  const Origin& origin = producer.origin;
  if (!origin.source_node.empty()) {
    return origin.source_node == reader.node().origin.source_node &&
           origin.stack_trace == reader.node().origin.stack_trace;
  }
  return origin.debug_handle != 0 && origin.debug_handle == reader.node().origin.debug_handle &&
         !reader.traits.is(Family::Quantize);
}

// A rule of ours may compute on a NaN and then drop it, as a factorization that only reports.
bool is_step_of_our_rule(const Node* producer, const Step& reader) {
  return producer != nullptr && !producer->origin.source_node.empty() &&
         are_of_one_operator(*producer, reader);
}

// An infinity is harmless if it is only compared, if it is a mask, or if it stays inside one
// decomposed operator on the way to a finite result.
bool consumes_infinity_soundly(const Step& reader, const Anomaly& source) {
  return reader.traits.non_finite == NonFinite::Ordered ||
         (source.is_mask && reader.traits.non_finite == NonFinite::Masked) ||
         (source.producer != nullptr && are_of_one_operator(*source.producer, reader));
}

}  // namespace

void propagate_non_finite(const Step& step, TrackedValue& result, NonFiniteCounts counts,
                          Anomalies& anomalies) {
  AnomalyId& held = result.propagated.non_finite_source;
  held.reset();
  for (const TrackedValue* operand : step.operands) {
    const AnomalyId id = operand->propagated.non_finite_source;
    if (!id) continue;
    Anomaly& source = anomalies[*id];
    const bool is_nan = source.divergence.kind == Divergence::Kind::Nan;
    const bool was_cast = holds_integers(*operand);
    if (!is_nan && !counts.any() && !was_cast && consumes_infinity_soundly(step, source)) continue;
    if (!source.is_intended &&
        (was_cast || (holds_integers(result) && step.traits.is(Family::Cast)))) {
      // A cast leaves an arbitrary integer, which no count shows. That is harmless if a `where`
      // drops it before any other use, as in T5's position buckets.
      if (step.traits.is(Family::Choice)) continue;
      if (holds_integers(result)) held = id;
      source.is_confirmed |= !holds_integers(result);
    } else if (is_nan ? counts.nan > 0 : counts.any()) {
      if (!held || (anomalies[*held].is_intended && !source.is_intended)) held = id;
    } else if (!source.is_intended && !step.traits.only_moves_data() &&
               step.traits.non_finite != NonFinite::Screened &&
               !is_step_of_our_rule(source.producer, step)) {
      source.is_confirmed = true;
    }
  }
}

std::optional<Anomaly> find_new_non_finite(const Step& step, const TrackedValue& result,
                                           NonFiniteCounts counts, const Anomalies& anomalies) {
  const AnomalyId inherited = result.propagated.non_finite_source;
  if (!counts.any() || result.is_uncertain) return std::nullopt;
  if (inherited && !anomalies[*inherited].is_intended) return std::nullopt;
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
  const bool is_from_weight = !is_new && !step.traits.is(Family::Choice);
  const std::string origin =
      is_from_weight        ? format("which it takes from the weight {}", weight->weight_names())
      : !is_new             ? "which the model gives for such operands"
      : anomaly.is_intended ? "which the model asks for, but which reach an output"
      : before.inf > 0
          ? "born from infinite operands"
          : "born from finite operands" + operand_at(step, tensor, anomaly.divergence.worst->index);
  anomaly.divergence.message =
      format("{} of {} {} {}, {}", with_commas(is_nan ? counts.nan : counts.inf),
             counted(tensor.numel(), "element"), tensor.numel() == 1 ? "is" : "are",
             is_nan ? "NaN" : "infinite", origin);
  return anomaly;
}

}  // namespace etlens::comparing
