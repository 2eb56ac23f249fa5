#include <etlens/analysis/compare/call_comparison.h>
#include <etlens/analysis/compare/causes/causes.h>
#include <etlens/analysis/compare/findings/messages.h>
#include <etlens/analysis/compare/findings/non_finite.h>
#include <etlens/analysis/compare/findings/quantization_loss.h>
#include <etlens/analysis/compare/operator_traits.h>
#include <etlens/analysis/compare/reduce/reproduction.h>
#include <etlens/analysis/compare/reference/model_gap.h>
#include <etlens/analysis/compare/reference/output_comparison.h>
#include <etlens/analysis/compare/reference/propagation.h>
#include <etlens/core/progress.h>

namespace etlens::comparing {
namespace {

using Status = ComparedRow::Status;
using Outcome = Check::Outcome;

Status status_of(Outcome outcome) {
  if (outcome == Outcome::Unchecked) return Status::Unchecked;
  return outcome == Outcome::Skipped ? Status::Skipped : Status::Ok;
}

// Our compiler splits an addmm into a product and an add that keeps its name. Only the add has a
// partner in another model, so it parts from that for both.
std::string whole_op_ended_by(const Node& node) {
  const bool ends_addmm = node.op == "aten.add.Tensor" && node.name.starts_with("aten_addmm");
  return ends_addmm ? "aten.addmm.default" : node.op;
}

class CallComparison {
 public:
  CallComparison(BuildCalls& build, const Call& call, ReferenceCall* reference_call,
                 Evaluator& evaluator)
      : call_(call),
        keeps_values_(build.options().keeps_values),
        checker_(build.checker()),
        evaluator_(evaluator),
        reference_call_(reference_call),
        open_(build.open(call)),
        causes_(checker_, call.method->evidence.get(), *call.sites),
        min_snr_db_(
            min_snr_db_of(call.method->graph->exported().graph, *call.sites,
                          reference_call != nullptr ? reference_call->info().graph : nullptr)),
        has_reference_outputs_(reference_call != nullptr || has_stored_outputs(call)) {}

  CallResult run() && {
    Phase phase("operator");
    while (const CheckedStep* checked = open_->replay().next()) {
      if (checked->output) {
        take_output(*checked);
      } else {
        take_node(*checked);
      }
      causes_.remember(*checked);
      phase.advance();
    }
    add_failure();
    add_unseen_changed_weights();
    compare_outputs({call_, open_->replay().outputs(), min_snr_db_}, reference_call_, checker_,
                    builder_);
    CallResult result = std::move(builder_).finish();
    result.summary.diverges = !result.divergences.empty();
    if (result.reproduction) result.reproduction->graph = call_.method->graph;
    result.summary.method = call_.method->graph->name();
    if (call_.inputs) result.summary.inputs = call_.inputs->name;
    return result;
  }

 private:
  void take_node(const CheckedStep& checked) {
    const Step& step = *checked.step;
    const std::vector<ReferenceResult> partners = reference_call_ != nullptr
                                                      ? reference_call_->results_for(step.node())
                                                      : std::vector<ReferenceResult>();
    const std::vector<bool> has_partner =
        propagate_state(checked, partners, reference_call_, evaluator_);
    if (has_reference_outputs_) {
      predictor_.propagate(*checked.step);
      watch_cancellation(*checked.step);
    }
    if (checked.has_failed()) {
      failure_ = failure_at(checked);
      return;
    }
    if (!checked.evaluation_error.empty()) builder_.note(skipping_note(checked));
    if (!checked.unopened.empty()) builder_.note(checked.unopened);
    if (checked.contradicted_inputs.any()) {
      builder_.note(format(
          "A delegate call logged other inputs than those of {}, so the logged ones were used.",
          call_.inputs->name));
    }
    for (size_t i = 0; i < step.results.size(); ++i) {
      if (!step.is_used[i] || step.results[i].tensor() == nullptr) continue;
      const ReferenceResult* partner =
          has_partner[i] && i < partners.size() ? &partners[i] : nullptr;
      take_result(checked, i, partner);
      if (has_partner[i]) watch_drift(checked, i, partner);
      builder_.tie_last_row_to(step.results[i].propagated);
    }
  }

  void take_result(const CheckedStep& checked, size_t index, const ReferenceResult* partner) {
    const Step& step = *checked.step;
    TrackedValue& tracked = checked.step->results[index];
    Anomalies& anomalies = builder_.anomalies();
    const NonFiniteCounts counts = count_non_finite(*tracked.tensor());
    add_row(checked, index, counts);
    propagate_non_finite(step, tracked, counts, anomalies);
    if (is_wrong(checked, index, partner)) return add_wrong_result(checked, index, partner);

    const ChangedWeight* weight = changed_weight_behind(checked, index);
    if (weight != nullptr && !is_reported(weight->cause)) {
      builder_.last_row().where = node_run_of(weight->reader, step.iteration, &weight->site);
      add_wrong({divergence_of(*weight)}, tracked);
    }
    if (std::optional<Anomaly> non_finite_source =
            find_new_non_finite(step, tracked, counts, anomalies)) {
      if (!non_finite_source->is_intended)
        non_finite_source->reproduction = reproduce(checked, index, tracked.value);
      tracked.propagated.non_finite_source = builder_.add_anomaly(std::move(*non_finite_source));
    }
    if (index == 0) watch_quantization_loss(step, tracked.propagated);
  }

  void watch_quantization_loss(const Step& step, PropagatedState& propagated) {
    const Anomalies& anomalies = builder_.anomalies();
    const auto follows_coarse_range = [&] {
      return propagated.drift_source &&
             anomalies[*propagated.drift_source].has_cause(Cause::Kind::Coarse);
    };
    if (follows_coarse_range() && dilutes_loss(step, anomalies[*propagated.drift_source])) {
      propagated.drift_source.reset();
    }
    std::optional<Anomaly> loss = find_quantization_loss(
        step, has_reference_outputs_ ? &predictor_ : nullptr, call_.method->rounding);
    if (!loss) return;
    const size_t id = builder_.add_anomaly(std::move(*loss));
    if (!propagated.drift_source || follows_coarse_range()) propagated.drift_source = id;
  }

  // For a traced result only, as that is where a fault is placed.
  const ChangedWeight* changed_weight_behind(const CheckedStep& checked, size_t index) const {
    const ProgramEvidence* evidence = call_.method->evidence.get();
    const bool is_traced = checked.checks[index].outcome != Outcome::Untraced;
    return evidence != nullptr && is_traced ? evidence->changed_weight(checked, index) : nullptr;
  }

  // Those that no traced result follows from, such as in a branch that was not taken.
  void add_unseen_changed_weights() {
    if (!call_.method->evidence) return;
    for (const ChangedWeight& weight : call_.method->evidence->changed_weights()) {
      if (is_reported(weight.cause)) continue;
      builder_.add_fault({node_run_of(weight.reader, {}, &weight.site)}, divergence_of(weight));
    }
  }

  static Divergence divergence_of(const ChangedWeight& weight) {
    return {.message = format("its weight {} is not the record's", weight.cause.name),
            .worst = weight.worst,
            .cause = weight.cause};
  }

  bool is_reported(const Cause& cause) {
    const Anomalies& anomalies = builder_.anomalies();
    return std::any_of(anomalies.begin(), anomalies.end(), [&](const Anomaly& each) {
      return each.is_confirmed && each.has_cause(cause.kind) &&
             each.divergence.cause->name == cause.name;
    });
  }

  // Of two traces, either may be the one that departs from its record. If both do so alike, they
  // still agree with each other.
  bool is_wrong(const CheckedStep& checked, size_t index, const ReferenceResult* partner) {
    const bool differs = checked.checks[index].outcome == Outcome::Differs;
    if (partner == nullptr || !partner->is_wrong) return differs;
    const std::optional<Deviation>& deviation = builder_.last_row().deviation;
    if (!differs || !deviation || gap_of(checked.step->results[index], partner) != Gap::Usual) {
      return true;
    }
    builder_.note(format(
        "Both traces depart from the record at {}, in the same way. Compare one alone to see how.",
        checked.step->node().name));
    return false;
  }

  void add_wrong_result(const CheckedStep& checked, size_t index, const ReferenceResult* partner) {
    TrackedValue& tracked = checked.step->results[index];
    const Check& check = checked.checks[index];
    const Tensor& actual = *tracked.tensor();
    const bool is_against_partner = partner != nullptr && partner->is_wrong;
    const Value& expected =
        is_against_partner ? *tracked.propagated.reference : check.expected.value;
    Anomaly anomaly{wrong_result(as_tensor(expected).value(), actual,
                                 is_against_partner
                                     ? checker_.against(std::get<Tensor>(expected), actual)
                                     : check.mismatch)};
    Divergence& divergence = anomaly.divergence;
    if (check.outcome == Outcome::Differs) {
      divergence.cause = causes_.likely_cause(checked, index);
      if (!divergence.cause && check.expected.is_constant) {
        divergence.cause = constant_cause(check.expected);
      }
      add_context(divergence, checked, check.expected, *call_.sites);
    } else if (is_against_partner) {
      divergence.message +=
          format(", but it is {} that departs from its record", reference_call_->info().name);
    }

    const ChangedWeight* weight = changed_weight_behind(checked, index);
    if (weight != nullptr && anomaly.has_cause(Cause::Kind::Weight) &&
        !is_reported(weight->cause)) {
      builder_.last_row().where =
          node_run_of(weight->reader, checked.step->iteration, &weight->site);
    } else if (checked.layer) {
      const PlacedNode& first = checked.run->opened->nodes_of(checked.layer->layer).front();
      builder_.last_row().where = node_run_of(first, checked.step->iteration, checked.site);
    }
    if (const std::optional<Status> status = status_if_repeated(divergence.cause)) {
      builder_.last_row().status = *status;
      tracked.propagated.follows_fault = true;
      return;
    }
    if (!builder_.has_confirmed()) anomaly.reproduction = reproduce(checked, index, expected);
    const bool is_non_finite =
        divergence.kind == Divergence::Kind::Nan || divergence.kind == Divergence::Kind::Inf;
    const size_t id = add_wrong(std::move(anomaly), tracked);
    if (is_non_finite) tracked.propagated.non_finite_source = id;
  }

  // Set if the last row only echoes a known fault: a loop repeats its fault, and a spoilt value
  // spoils each of its readers.
  std::optional<Status> status_if_repeated(const std::optional<Cause>& cause) {
    for (const Anomaly& earlier : builder_.anomalies()) {
      if (earlier.is_confirmed && earlier.divergence.where.node == builder_.last_row().where.node) {
        return Status::Wrong;
      }
    }
    return cause && is_reported(*cause) ? std::optional(Status::Downstream) : std::nullopt;
  }

  size_t add_wrong(Anomaly anomaly, TrackedValue& result) {
    anomaly.is_confirmed = true;
    result.propagated.follows_fault = true;
    return builder_.add_anomaly(std::move(anomaly));
  }

  // Between the last row's result and its reference, which is the counterpart's.
  Gap gap_of(const TrackedValue& tracked, const ReferenceResult* partner) {
    const NoiseLevel noise =
        noise_level_of(tracked) + (partner != nullptr ? partner->noise : NoiseLevel());
    return gap_between(std::get<Tensor>(tracked.propagated.reference.value()), tracked,
                       builder_.last_row().deviation.value(), {min_snr_db_, noise});
  }

  // Two sound models may part, as long as their outputs meet again. So this only notes where.
  void watch_drift(const CheckedStep& checked, size_t index, const ReferenceResult* partner) {
    TrackedValue& tracked = checked.step->results[index];
    const std::optional<Deviation>& deviation = builder_.last_row().deviation;
    if (!deviation || tracked.is_uncertain || !is_floating(tracked.tensor()->dtype)) return;
    PropagatedState& propagated = tracked.propagated;
    const double before = std::exchange(propagated.agreement_db, agreement_db(*deviation));
    const bool follows_drift =
        propagated.drift_source &&
        !builder_.anomalies()[*propagated.drift_source].divergence.is_quantization_loss();
    const Gap gap = gap_of(tracked, partner);
    if (gap == Gap::Usual && follows_drift) propagated.drift_source.reset();
    // Predicted noise allows for what builds up, so any excess over it is new.
    const bool is_new =
        propagated.noise && !noise_level_of(tracked).is_unknown
            ? propagated.is_repeatable && reference_call_->info().has_same_inputs
            : !propagated.drift_source && is_sudden_drop(before, propagated.agreement_db);
    if (gap != Gap::Excessive || follows_drift || propagated.follows_fault || !is_new) return;
    Anomaly anomaly{drift_from(reference_call_->info(), *checked.step, tracked, checker_)};
    anomaly.reproduction = reproduce(checked, index, *propagated.reference);
    propagated.drift_source = builder_.add_anomaly(std::move(anomaly));
    builder_.anomalies().back().divergence.where.op = whole_op_ended_by(checked.step->node());
  }

  void take_output(const CheckedStep& checked) {
    const Check& check = checked.checks[0];
    TrackedValue& tracked = checked.step->results[0];
    if (tracked.tensor() == nullptr) return;
    if (checked.step->placed.node == nullptr) return take_output_without_operator(checked);
    const NonFiniteCounts counts = count_non_finite(*tracked.tensor());
    if (tracked.propagated.non_finite_source &&
        (counts.any() || !is_floating(tracked.tensor()->dtype))) {
      builder_.anomalies()[*tracked.propagated.non_finite_source].is_confirmed = true;
    }
    if (check.outcome == Outcome::Untraced) return;
    if (check.outcome != Outcome::Differs && has_traced_results_) return;  // It has its row.
    add_row(checked, 0, counts);
    if (check.outcome == Outcome::Differs) add_wrong_result(checked, 0, nullptr);
    builder_.tie_last_row_to(tracked.propagated);
  }

  // The method returns an input, a weight or a buffer as it is.
  void take_output_without_operator(const CheckedStep& checked) {
    const Check& check = checked.checks[0];
    if (check.was_compared() && !has_traced_results_) builder_.note_evidence();
    if (check.outcome != Outcome::Differs) return;
    Divergence divergence = wrong_result(as_tensor(check.expected.value).value(),
                                         *checked.step->results[0].tensor(), check.mismatch);
    divergence.kind = Divergence::Kind::Output;
    divergence.message = format("Output {} is not the input or weight that the record returns: {}",
                                checked.output.value(), divergence.message);
    builder_.add_unplaced(std::move(divergence));
  }

  void add_failure() {
    const std::optional<LogEntry>& failed = open_->cursor().failed();
    if (!failed) return;
    const Divergence failure =
        failure_.value_or(Divergence{.kind = Divergence::Kind::Failure,
                                     .where = {.instruction = failed->instruction},
                                     .message = failure_message(*failed, {})});
    builder_.add_fault({failure.where}, failure);
  }

  void add_row(const CheckedStep& checked, size_t index, NonFiniteCounts counts) {
    const Step& step = *checked.step;
    const TrackedValue& tracked = step.results[index];
    const Check& check = checked.checks[index];
    const Tensor& tensor = *tracked.tensor();
    const bool is_traced = check.outcome != Outcome::Untraced;
    ComparedRow row{.where = where_of(checked),
                    .result = index,
                    .status = status_of(check.outcome),
                    .dtype = tensor.dtype,
                    .shape = tensor.sizes,
                    .nan_count = counts.nan,
                    .inf_count = counts.inf};
    if (check.was_compared() && !check.mismatch.is_of_shape) {
      row.new_error = check.mismatch.max_error;
      row.tolerance = check.mismatch.tolerance;
    }
    const auto reference =
        tracked.propagated.reference ? as_tensor(*tracked.propagated.reference) : std::nullopt;
    // Where nothing could be worked out, the traced value only stands in for its reference.
    const bool stands_in = !check.was_compared() && reference && reference->data == tensor.data;
    const bool may_be_shown = is_traced || counts.any() || reference_call_ != nullptr;
    if (may_be_shown && reference && reference->sizes == tensor.sizes && !stands_in) {
      row.deviation = deviation_between(*reference, tensor);
    }
    if (keeps_values_ && is_traced && reference && !stands_in) {
      row.values = ComparedRow::Values{*reference, tensor};
    }
    has_traced_results_ |= is_traced && !checked.output;
    if (check.was_compared() && !check.expected.is_constant) builder_.note_evidence();
    builder_.add_row(std::move(row), is_traced);
  }

  NodeRun where_of(const CheckedStep& checked) const {
    const Step& step = *checked.step;
    return node_run_of(step.placed, step.iteration,
                       checked.output ? call_.sites->site_of(step.placed.node) : checked.site);
  }

  Divergence failure_at(const CheckedStep& checked) const {
    return {.kind = Divergence::Kind::Failure,
            .where = where_of(checked),
            .message = failure_message(checked.run->entry, checked.evaluation_error)};
  }

  std::optional<Reproduction> reproduce(const CheckedStep& checked, size_t index,
                                        const Value& expected) {
    return reproduction_of(checked, index, expected, *call_.sites, evaluator_);
  }

  const Call& call_;
  bool keeps_values_;
  const ToleranceChecker& checker_;
  Evaluator& evaluator_;
  ReferenceCall* reference_call_;
  std::unique_ptr<CallReplay> open_;
  CauseFinder causes_;
  double min_snr_db_;
  bool has_reference_outputs_;
  NoisePredictor predictor_;
  CallResultBuilder builder_;
  bool has_traced_results_ = false;
  std::optional<Divergence> failure_;
};

}  // namespace

CallResult compare_call(BuildCalls& build, const Call& call, ReferenceCall* reference_call,
                        Evaluator& evaluator) {
  return CallComparison(build, call, reference_call, evaluator).run();
}

}  // namespace etlens::comparing
