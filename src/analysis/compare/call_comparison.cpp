#include <etlens/analysis/compare/call_comparison.h>
#include <etlens/analysis/compare/findings/non_finite.h>
#include <etlens/analysis/compare/reduce/reproduction.h>
#include <etlens/analysis/compare/reference/model_gap.h>
#include <etlens/analysis/compare/reference/propagation.h>
#include <etlens/analysis/compare/thresholds.h>
#include <etlens/analysis/compare/values/real_numbers.h>
#include <etlens/compiler/compilable.h>
#include <etlens/core/progress.h>

namespace etlens::comparing {
namespace {

using Status = ComparedRow::Status;
using Outcome = Check::Outcome;

Status status_of(Outcome outcome) {
  if (outcome == Outcome::Unchecked) return Status::Unchecked;
  return outcome == Outcome::Skipped ? Status::Skipped : Status::Ok;
}

// Our compiler splits an addmm into a product and an add that keeps its name. Only the add is
// paired with the reference model, so a drift there is reported as the addmm's.
std::string whole_op_ended_by(const Node& node) {
  const bool ends_addmm = node.op == "aten.add.Tensor" && node.name.starts_with("aten_addmm");
  return ends_addmm ? "aten.addmm.default" : node.op;
}

// A clause on where in a delegate call the fault lies, which may be in untraced operators before
// this step. Empty outside a delegate.
std::string place_in_delegate(const CheckedStep& checked, const TrackedValue& expected,
                              const NodeSites& sites) {
  size_t untraced = 0;
  const DelegateUnit* unit = nullptr;
  const std::span<const PlacedNode> own = checked.layer
                                              ? checked.run->opened->nodes_of(checked.layer->layer)
                                              : std::span(&checked.step->placed, 1);
  for (const Derivation* step : steps_of(*expected.derivation)) {
    const NodeSite* site = sites.site_of(step->placed.node);
    if (site == nullptr || site->kind != NodeSite::Kind::Delegate) continue;
    const Node& node = *step->placed.node;
    const Traits& traits = traits_of(node.op);
    const bool is_minor = traits.only_moves_data() ||
                          traits.is(Family::Quantize, Family::Dequantize, Family::ChooseScale);
    if (!is_minor && std::ranges::count(own, &node, &PlacedNode::node) == 0) ++untraced;
    unit = sites.unit_at(site->instruction);
  }
  if (unit == nullptr) return "";
  const std::string backend = unit->backend.empty() ? "a delegate" : unit->backend;
  if (untraced > 0) {
    return format(", by it or by {}{} before it inside {}", untraced > 1 ? "one of " : "",
                  counted(untraced, "operator"), backend);
  }
  return checked.layer ? format(", in node {} of the call's {} blob", checked.layer->layer, backend)
                       : "";
}

// So that the row of a quantize can be read beside those around it.
void express_in_real_numbers(const QuantizedUnits& units, const TrackedValue& levels,
                             ComparedRow& row) {
  if (row.new_error) *row.new_error *= units.largest_step();
  if (row.tolerance) *row.tolerance *= units.largest_step();
  if (!row.deviation) return;
  const PropagatedState& state = levels.propagated;
  std::optional<Tensor> reference = as_tensor(state.unrounded_reference.value_or(None()));
  if (!reference || reference->sizes != row.shape) {
    reference = units.real_numbers(as_tensor(state.reference.value()).value());
  }
  row.deviation = deviation_between(*reference, units.real_numbers(*levels.tensor()));
}

class CallComparison {
 public:
  CallComparison(BuildCalls& build, const Call& call, ReferenceCall* reference)
      : call_(call),
        checker_(build.checker()),
        reference_(reference),
        replay_(build.open(call)),
        causes_(checker_, call.method->evidence.get(), *call.sites),
        min_snr_db_(min_snr_db_of(call.method->graph->exported().graph, *call.sites,
                                  reference != nullptr ? reference->info().graph : nullptr)),
        has_reference_outputs_(reference != nullptr || has_stored_outputs(call)) {}

  CallResult run() && {
    Phase phase("operator");
    while (const CheckedStep* checked = replay_->next()) {
      checked->output ? take_output(*checked) : take_node(*checked);
      causes_.remember(*checked);
      phase.advance();
    }
    // An instruction that has no node may have failed too.
    if (const LogEntry* failed = replay_->failed(); failed != nullptr && !has_failed_) {
      add_failure({.instruction = failed->instruction}, failed->failure.value());
    }
    add_unseen_changed_weights();
    compare_outputs(call_, replay_->outputs(), reference_, min_snr_db_, checker_, result_);
    result_.finish();
    if (result_.reproduction) result_.reproduction->graph = call_.method->graph;
    result_.summary.method = call_.method->graph->name();
    if (call_.inputs) result_.summary.inputs = call_.inputs->name;
    return std::move(result_);
  }

 private:
  void take_node(const CheckedStep& checked) {
    const Step& step = *checked.step;
    const std::string& error = checked.evaluation_error;
    if (checked.has_failed()) {
      return add_failure(where_of(checked),
                         error.empty() ? checked.run->entry.failure.value() : error);
    }
    std::vector<ReferenceResult> partners;
    if (reference_ != nullptr) partners = reference_->results_for(step.node());
    const std::vector<bool> has_partner =
        propagate_state(checked, reference_, partners, checker_.evaluator(), result_.omissions);
    if (has_reference_outputs_) {
      if (auto note = predictor_.propagate(*checked.step))
        result_.omissions.push_back(std::move(*note));
      watch_cancellation(*checked.step);
    }
    if (!error.empty()) {
      result_.omissions.push_back(format(
          "{} was skipped, and its traced result used to go on: {}.", step.node().op,
          error.starts_with(compiler::kNoKernelOrRule) ? "etlens has no kernel for it" : error));
    }
    if (!checked.unopened.empty()) result_.omissions.push_back(checked.unopened);
    if (checked.inputs.contradicted.any()) {
      result_.notes.push_back(format(
          "A delegate call logged other inputs than those of {}, so the logged ones were used.",
          call_.inputs->name));
    }
    for (size_t i = 0; i < step.results.size(); ++i) {
      if (!step.is_used[i] || step.results[i].tensor() == nullptr) continue;
      const ReferenceResult* partner =
          has_partner[i] && i < partners.size() ? &partners[i] : nullptr;
      take_result(checked, i, partner);
      if (has_partner[i]) watch_drift(checked, i, partner);
      link_last_row_to(step.results[i].propagated);
    }
  }

  void take_result(const CheckedStep& checked, size_t index, const ReferenceResult* partner) {
    const Step& step = *checked.step;
    TrackedValue& tracked = checked.step->results[index];
    Anomalies& anomalies = result_.anomalies;
    const NonFiniteCounts counts = count_non_finite(*tracked.tensor());
    add_row(checked, index, counts);
    propagate_non_finite(step, tracked, counts, anomalies);
    if (is_wrong(checked, index, partner)) return add_wrong_result(checked, index, partner);

    const ChangedWeight* weight = changed_weight_behind(checked, index);
    if (weight != nullptr && !is_reported(weight->cause)) {
      result_.last_row().where = node_run_of(*weight->reader, step.iteration, &weight->site);
      add_wrong({divergence_of(*weight)}, tracked);
    }
    if (std::optional<Anomaly> found = find_new_non_finite(step, tracked, counts, anomalies)) {
      if (!found->is_intended) found->reproduction = reproduce(checked, index, tracked.value);
      tracked.propagated.non_finite_source = result_.add_anomaly(std::move(*found));
    }
    if (index == 0) watch_quantization_loss(step, tracked.propagated.drift_source);
  }

  // A coarse range stays the source of a value's drift only until the loss is diluted, or another
  // poor range follows.
  void watch_quantization_loss(const Step& step, AnomalyId& drift) {
    const bool follows_coarse_range =
        drift && result_.anomalies[*drift].has_cause(Cause::Kind::Coarse);
    if (follows_coarse_range && dilutes_loss(step, result_.anomalies[*drift])) drift.reset();
    std::optional<Anomaly> loss = find_quantization_loss(
        step, has_reference_outputs_ ? &predictor_ : nullptr, call_.method->rounding);
    if (!loss) return;
    const size_t id = result_.add_anomaly(std::move(*loss));
    if (!drift || follows_coarse_range) drift = id;
  }

  // Null for a result that is not traced, as a fault is placed only at traced ones.
  const ChangedWeight* changed_weight_behind(const CheckedStep& checked, size_t index) const {
    const ProgramEvidence* evidence = call_.method->evidence.get();
    const bool is_traced = checked.checks[index].outcome != Outcome::Untraced;
    return evidence != nullptr && is_traced ? evidence->changed_weight(checked, index) : nullptr;
  }

  // Changed weights that no traced result depends on, such as in a branch that was not taken.
  void add_unseen_changed_weights() {
    if (!call_.method->evidence) return;
    for (const ChangedWeight& weight : call_.method->evidence->changed_weights()) {
      if (is_reported(weight.cause)) continue;
      result_.add_fault(node_run_of(*weight.reader, {}, &weight.site), divergence_of(weight));
    }
  }

  static Divergence divergence_of(const ChangedWeight& weight) {
    return {.message = format("its weight {} is not the record's", weight.cause.name),
            .worst = weight.worst,
            .cause = weight.cause};
  }

  bool is_reported(const Cause& cause) const {
    return std::ranges::any_of(result_.anomalies, [&](const Anomaly& each) {
      return each.is_confirmed && each.has_cause(cause.kind) &&
             each.divergence.cause->name == cause.name;
    });
  }

  // Of two traces, either may be the one that departs from its record. If both depart in the same
  // way, they still agree with each other.
  bool is_wrong(const CheckedStep& checked, size_t index, const ReferenceResult* partner) {
    const bool differs = checked.checks[index].outcome == Outcome::Differs;
    if (partner == nullptr || !partner->is_wrong) return differs;
    const std::optional<Deviation>& deviation = result_.last_row().deviation;
    if (!differs || !deviation || gap_of(checked.step->results[index], partner) != Gap::Usual) {
      return true;
    }
    result_.notes.push_back(format(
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
    const Tensor wanted = as_tensor(expected).value();
    const Mismatch mismatch =
        is_against_partner ? checker_.against(wanted, actual) : check.mismatch;
    if (!mismatch.widening_error.empty()) {
      result_.omissions.push_back(format(
          "The tolerance of {} may be too tight, as its rounding could not be simulated: {}.",
          checked.step->node().name, mismatch.widening_error));
    }
    Anomaly anomaly{mismatch.described(wanted, actual)};
    Divergence& divergence = anomaly.divergence;
    if (check.outcome == Outcome::Differs) {
      divergence.cause = causes_.likely_cause(checked, index);
      divergence.message =
          checked.output
              ? format("as output {} of the method, {}", *checked.output, divergence.message)
              : divergence.message + place_in_delegate(checked, check.expected, *call_.sites);
    } else if (is_against_partner) {
      divergence.message +=
          format(", but it is {} that departs from its record", reference_->info().name);
    }

    const ChangedWeight* weight = changed_weight_behind(checked, index);
    if (weight != nullptr && anomaly.has_cause(Cause::Kind::Weight) &&
        !is_reported(weight->cause)) {
      result_.last_row().where =
          node_run_of(*weight->reader, checked.step->iteration, &weight->site);
    } else if (checked.layer) {
      const PlacedNode& first = checked.run->opened->nodes_of(checked.layer->layer).front();
      result_.last_row().where = node_run_of(*first.node, checked.step->iteration, checked.site);
    }
    if (const std::optional<Status> status = status_if_repeated(divergence.cause)) {
      result_.last_row().status = *status;
      tracked.propagated.follows_fault = true;
      return;
    }
    if (!result_.has_confirmed()) anomaly.reproduction = reproduce(checked, index, expected);
    const bool is_non_finite =
        divergence.kind == Divergence::Kind::Nan || divergence.kind == Divergence::Kind::Inf;
    const size_t id = add_wrong(std::move(anomaly), tracked);
    if (is_non_finite) tracked.propagated.non_finite_source = id;
  }

  // The last row's status if it only repeats a known fault: a loop runs a wrong node again, or one
  // cause, such as an overwritten value, spoils several nodes.
  std::optional<Status> status_if_repeated(const std::optional<Cause>& cause) {
    for (const Anomaly& earlier : result_.anomalies) {
      if (earlier.is_confirmed && earlier.divergence.where.node == result_.last_row().where.node) {
        return Status::Wrong;
      }
    }
    return cause && is_reported(*cause) ? std::optional(Status::Downstream) : std::nullopt;
  }

  size_t add_wrong(Anomaly anomaly, TrackedValue& result) {
    anomaly.is_confirmed = true;
    result.propagated.follows_fault = true;
    return result_.add_anomaly(std::move(anomaly));
  }

  // Between the last row's result and its value in the reference model.
  Gap gap_of(const TrackedValue& tracked, const ReferenceResult* partner) {
    const NoiseLevel noise =
        noise_level_of(tracked) + (partner != nullptr ? partner->noise : NoiseLevel());
    return gap_between(std::get<Tensor>(tracked.propagated.reference.value()), tracked,
                       result_.last_row().deviation.value(), {min_snr_db_, noise});
  }

  // Notes where a value starts to differ from the reference model's. Two sound models may differ on
  // the way, so the anomaly is confirmed only if an output differs too.
  void watch_drift(const CheckedStep& checked, size_t index, const ReferenceResult* partner) {
    TrackedValue& tracked = checked.step->results[index];
    const std::optional<Deviation>& deviation = result_.last_row().deviation;
    if (!deviation || tracked.is_uncertain || !tracked.holds_floats()) return;
    PropagatedState& state = tracked.propagated;
    AnomalyId& drift = state.drift_source;
    const double before = std::exchange(state.agreement_db, agreement_db(*deviation));
    const bool follows_drift =
        drift && !result_.anomalies[*drift].divergence.is_quantization_loss();
    const Gap gap = gap_of(tracked, partner);
    if (gap == Gap::Usual && follows_drift) drift.reset();
    // Predicted noise already allows for what builds up, so any excess over it starts here.
    const bool is_new = state.noise && !noise_level_of(tracked).is_unknown
                            ? state.is_repeatable && reference_->info().has_same_inputs
                            : !drift && state.agreement_db < before - kSuddenDropDb;
    if (gap != Gap::Excessive || follows_drift || state.follows_fault || !is_new) return;
    Anomaly anomaly{reference_->describe_drift(*checked.step, tracked, checker_)};
    anomaly.reproduction = reproduce(checked, index, *state.reference);
    drift = result_.add_anomaly(std::move(anomaly));
    result_.anomalies.back().divergence.where.op = whole_op_ended_by(checked.step->node());
  }

  void take_output(const CheckedStep& checked) {
    const Check& check = checked.checks[0];
    TrackedValue& tracked = checked.step->results[0];
    if (tracked.tensor() == nullptr) return;
    if (checked.step->placed.node == nullptr) return take_output_without_operator(checked);
    const NonFiniteCounts counts = count_non_finite(*tracked.tensor());
    if (tracked.propagated.non_finite_source &&
        (counts.any() || !is_inexact(tracked.tensor()->dtype))) {
      result_.anomalies[*tracked.propagated.non_finite_source].is_confirmed = true;
    }
    if (check.outcome == Outcome::Untraced) return;
    if (check.outcome != Outcome::Differs && has_traced_results_) return;  // Its node has a row.
    add_row(checked, 0, counts);
    if (check.outcome == Outcome::Differs) add_wrong_result(checked, 0, nullptr);
    link_last_row_to(tracked.propagated);
  }

  // The method returns an input, a weight or a buffer as it is.
  void take_output_without_operator(const CheckedStep& checked) {
    const Check& check = checked.checks[0];
    if (check.was_compared() && !has_traced_results_) result_.has_evidence = true;
    if (check.outcome != Outcome::Differs || result_.unplaced) return;
    Divergence& divergence = result_.unplaced.emplace(check.mismatch.described(
        as_tensor(check.expected.value).value(), *checked.step->results[0].tensor()));
    divergence.kind = Divergence::Kind::Output;
    divergence.message = format("Output {} is not the input or weight that the record returns: {}",
                                checked.output.value(), divergence.message);
  }

  void add_failure(const NodeRun& where, const std::string& reason) {
    has_failed_ = true;
    result_.add_fault(where,
                      {.kind = Divergence::Kind::Failure,
                       .message = "the call failed here" + (reason.empty() ? "" : ": " + reason)});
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
    // Where nothing could be computed, the traced value is its own reference, which says nothing.
    const bool stands_in = !check.was_compared() && reference && reference->data == tensor.data;
    const bool may_be_shown = is_traced || counts.any() || reference_ != nullptr;
    if (may_be_shown && reference && reference->sizes == tensor.sizes && !stands_in) {
      row.deviation = deviation_between(*reference, tensor);
    }
    if (const std::optional<QuantizedUnits> units = QuantizedUnits::of(step)) {
      express_in_real_numbers(*units, tracked, row);
    }
    if (checker_.options().keeps_values && is_traced && reference && !stands_in) {
      row.values = ComparedRow::Values{*reference, tensor};
    }
    has_traced_results_ |= is_traced && !checked.output;
    if (check.was_compared() && !check.expected.is_constant) result_.has_evidence = true;
    result_.pending.push_back({std::move(row), is_traced});
  }

  // The last row is downstream if an anomaly that its value descends from is confirmed later.
  void link_last_row_to(const PropagatedState& state) {
    CallResult::PendingRow& row = result_.pending.back();
    row.follows_fault = state.follows_fault;
    row.non_finite_source = state.non_finite_source;
    row.drift_source = state.drift_source;
  }

  // `site` may be null.
  NodeRun node_run_of(const Node& node, std::optional<size_t> iteration,
                      const NodeSite* site) const {
    return {.node = node.name,
            .op = node.op,
            .debug_handle = node.origin.debug_handle,
            .instruction = site != nullptr ? std::optional(site->instruction) : std::nullopt,
            .iteration = iteration,
            .module = std::string(call_.method->layers->module_of(node)),
            .source = node.origin.source(),
            .is_delegated = site != nullptr && site->kind == NodeSite::Kind::Delegate};
  }

  NodeRun where_of(const CheckedStep& checked) const {
    const Step& step = *checked.step;
    return node_run_of(step.node(), step.iteration,
                       checked.output ? call_.sites->site_of(step.placed.node) : checked.site);
  }

  std::optional<Reproduction> reproduce(const CheckedStep& checked, size_t index,
                                        const Value& expected) {
    return reproduction_of(checked, index, expected, *call_.sites, checker_.evaluator());
  }

  const Call& call_;
  ToleranceChecker& checker_;
  ReferenceCall* reference_;
  std::unique_ptr<Replay> replay_;
  CauseFinder causes_;
  double min_snr_db_;
  bool has_reference_outputs_;
  NoisePredictor predictor_{*checker_.options().operators};
  CallResult result_;
  bool has_traced_results_ = false;
  bool has_failed_ = false;
};

}  // namespace

CallResult compare_call(BuildCalls& build, const Call& call, ReferenceCall* reference) {
  return CallComparison(build, call, reference).run();
}

}  // namespace etlens::comparing
