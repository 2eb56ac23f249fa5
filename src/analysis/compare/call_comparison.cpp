#include <etlens/analysis/compare/births.h>
#include <etlens/analysis/compare/call_comparison.h>
#include <etlens/analysis/compare/causes.h>
#include <etlens/analysis/compare/descriptions.h>
#include <etlens/analysis/compare/model_gap.h>
#include <etlens/analysis/compare/operator_traits.h>
#include <etlens/analysis/compare/output_comparison.h>
#include <etlens/analysis/compare/quantization_loss.h>
#include <etlens/analysis/compare/references.h>
#include <etlens/analysis/compare/reproduction.h>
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
  CallComparison(BuildCalls& build, const Call& call, Counterpart* counterpart,
                 Evaluator& evaluator)
      : call_(call),
        keeps_values_(build.options().keeps_values),
        judge_(build.judge()),
        evaluator_(evaluator),
        counterpart_(counterpart),
        open_(build.open(call)),
        causes_(judge_, call.method->evidence.get(), *call.sites),
        sound_db_(
            sound_agreement_db(call.method->graph->exported().graph, *call.sites,
                               counterpart != nullptr ? counterpart->facts().graph : nullptr)),
        has_reference_outputs_(counterpart != nullptr || has_stored_outputs(call)) {}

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
    compare_outputs({call_, open_->replay().outputs(), sound_db_}, counterpart_, judge_, ledger_);
    CallResult result = std::move(ledger_).settle();
    result.summary.diverges = !result.divergences.empty();
    if (result.reproduction) result.reproduction->graph = call_.method->graph;
    result.summary.method = call_.method->graph->name();
    if (call_.inputs) result.summary.inputs = call_.inputs->name;
    return result;
  }

 private:
  void take_node(const CheckedStep& checked) {
    const Step& step = *checked.step;
    const std::vector<PartnerResult> partners = counterpart_ != nullptr
                                                    ? counterpart_->partner_of(step.node())
                                                    : std::vector<PartnerResult>();
    const std::vector<bool> has_partner =
        pass_on_lineage(checked, partners, counterpart_, evaluator_);
    if (has_reference_outputs_) {
      predictor_.pass_on(*checked.step);
      watch_cancellation(*checked.step);
    }
    if (checked.has_failed()) {
      failure_ = failure_at(checked);
      return;
    }
    if (!checked.obstacle.empty()) ledger_.note(skipping_note(checked));
    if (!checked.unopened.empty()) ledger_.note(checked.unopened);
    if (checked.contradicted_inputs.any()) {
      ledger_.note(format(
          "A delegate call logged other inputs than those of {}, so the logged ones were used.",
          call_.inputs->name));
    }
    for (size_t i = 0; i < step.results.size(); ++i) {
      if (!step.is_used[i] || step.results[i].tensor() == nullptr) continue;
      const PartnerResult* partner = has_partner[i] && i < partners.size() ? &partners[i] : nullptr;
      take_result(checked, i, partner);
      if (has_partner[i]) watch_drift(checked, i, partner);
      ledger_.tie_last_row_to(step.results[i].lineage);
    }
  }

  void take_result(const CheckedStep& checked, size_t index, const PartnerResult* partner) {
    const Step& step = *checked.step;
    Fact& fact = checked.step->results[index];
    Suspects& suspects = ledger_.suspects();
    const NonFiniteCounts counts = count_non_finite(*fact.tensor());
    add_row(checked, index, counts);
    inherit_births(step, fact, counts, suspects);
    if (is_wrong(checked, index, partner)) return add_wrong_result(checked, index, partner);

    const ChangedWeight* weight = changed_weight_behind(checked, index);
    if (weight != nullptr && !is_reported(weight->cause)) {
      ledger_.last_row().where = node_run_of(weight->reader, step.iteration, &weight->site);
      add_wrong({divergence_of(*weight)}, fact);
    }
    if (std::optional<Suspect> birth = find_birth(step, fact, counts, suspects)) {
      if (!birth->is_designed) birth->reproduction = reproduce(checked, index, fact.value);
      fact.lineage.birth = ledger_.add_suspect(std::move(*birth));
    }
    if (index == 0) watch_quantization_loss(step, fact.lineage);
  }

  void watch_quantization_loss(const Step& step, Lineage& lineage) {
    const Suspects& suspects = ledger_.suspects();
    const auto follows_coarse_range = [&] {
      return lineage.drift && suspects[*lineage.drift].has_cause(Cause::Kind::Coarse);
    };
    if (follows_coarse_range() && dilutes_loss(step, suspects[*lineage.drift])) {
      lineage.drift.reset();
    }
    std::optional<Suspect> loss = find_quantization_loss(
        step, has_reference_outputs_ ? &predictor_ : nullptr, call_.method->rounding);
    if (!loss) return;
    const size_t id = ledger_.add_suspect(std::move(*loss));
    if (!lineage.drift || follows_coarse_range()) lineage.drift = id;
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
      ledger_.add_fault({node_run_of(weight.reader, {}, &weight.site)}, divergence_of(weight));
    }
  }

  static Divergence divergence_of(const ChangedWeight& weight) {
    return {.message = format("its weight {} is not the record's", weight.cause.name),
            .worst = weight.worst,
            .cause = weight.cause};
  }

  bool is_reported(const Cause& cause) {
    const Suspects& suspects = ledger_.suspects();
    return std::any_of(suspects.begin(), suspects.end(), [&](const Suspect& each) {
      return each.is_confirmed && each.has_cause(cause.kind) &&
             each.divergence.cause->name == cause.name;
    });
  }

  // Of two traces, either may be the one that departs from its record. If both do so alike, they
  // still agree with each other.
  bool is_wrong(const CheckedStep& checked, size_t index, const PartnerResult* partner) {
    const bool differs = checked.checks[index].outcome == Outcome::Differs;
    if (partner == nullptr || !partner->is_wrong) return differs;
    const std::optional<Deviation>& deviation = ledger_.last_row().deviation;
    if (!differs || !deviation || gap_of(checked.step->results[index], partner) != Gap::Usual) {
      return true;
    }
    ledger_.note(format(
        "Both traces depart from the record at {}, in the same way. Compare one alone to see how.",
        checked.step->node().name));
    return false;
  }

  void add_wrong_result(const CheckedStep& checked, size_t index, const PartnerResult* partner) {
    Fact& fact = checked.step->results[index];
    const Check& check = checked.checks[index];
    const Tensor& actual = *fact.tensor();
    const bool is_against_partner = partner != nullptr && partner->is_wrong;
    const Value& expected = is_against_partner ? *fact.lineage.reference : check.expected.value;
    Suspect suspect{wrong_result(
        as_tensor(expected).value(), actual,
        is_against_partner ? judge_.against(std::get<Tensor>(expected), actual) : check.mismatch)};
    Divergence& divergence = suspect.divergence;
    if (check.outcome == Outcome::Differs) {
      divergence.cause = causes_.likely_cause(checked, index);
      if (!divergence.cause && check.expected.is_constant) {
        divergence.cause = constant_cause(check.expected);
      }
      add_context(divergence, checked, check.expected, *call_.sites);
    } else if (is_against_partner) {
      divergence.message +=
          format(", but it is {} that departs from its record", counterpart_->facts().name);
    }

    const ChangedWeight* weight = changed_weight_behind(checked, index);
    if (weight != nullptr && suspect.has_cause(Cause::Kind::Weight) &&
        !is_reported(weight->cause)) {
      ledger_.last_row().where =
          node_run_of(weight->reader, checked.step->iteration, &weight->site);
    } else if (checked.layer) {
      const PlacedNode& first = checked.observation->opened->nodes_of(checked.layer->layer).front();
      ledger_.last_row().where = node_run_of(first, checked.step->iteration, checked.site);
    }
    if (const std::optional<Status> status = status_as_echo(divergence.cause)) {
      ledger_.last_row().status = *status;
      fact.lineage.follows_fault = true;
      return;
    }
    if (!ledger_.has_confirmed()) suspect.reproduction = reproduce(checked, index, expected);
    const bool is_non_finite =
        divergence.kind == Divergence::Kind::Nan || divergence.kind == Divergence::Kind::Inf;
    const size_t id = add_wrong(std::move(suspect), fact);
    if (is_non_finite) fact.lineage.birth = id;
  }

  // Set if the last row only echoes a known fault: a loop repeats its fault, and a spoilt value
  // spoils each of its readers.
  std::optional<Status> status_as_echo(const std::optional<Cause>& cause) {
    for (const Suspect& earlier : ledger_.suspects()) {
      if (earlier.is_confirmed && earlier.divergence.where.node == ledger_.last_row().where.node) {
        return Status::Wrong;
      }
    }
    return cause && is_reported(*cause) ? std::optional(Status::Downstream) : std::nullopt;
  }

  size_t add_wrong(Suspect suspect, Fact& result) {
    suspect.is_confirmed = true;
    result.lineage.follows_fault = true;
    return ledger_.add_suspect(std::move(suspect));
  }

  // Between the last row's result and its reference, which is the counterpart's.
  Gap gap_of(const Fact& fact, const PartnerResult* partner) {
    const NoiseLevel noise =
        noise_level_of(fact) + (partner != nullptr ? partner->noise : NoiseLevel());
    return gap_between(std::get<Tensor>(fact.lineage.reference.value()), fact,
                       ledger_.last_row().deviation.value(), {sound_db_, noise});
  }

  // Two sound models may part, as long as their outputs meet again. So this only notes where.
  void watch_drift(const CheckedStep& checked, size_t index, const PartnerResult* partner) {
    Fact& fact = checked.step->results[index];
    const std::optional<Deviation>& deviation = ledger_.last_row().deviation;
    if (!deviation || fact.is_guess || !is_floating(fact.tensor()->dtype)) return;
    Lineage& lineage = fact.lineage;
    const double before = std::exchange(lineage.agreement_db, agreement_db(*deviation));
    const bool follows_parting =
        lineage.drift && !ledger_.suspects()[*lineage.drift].divergence.is_quantization_loss();
    const Gap gap = gap_of(fact, partner);
    if (gap == Gap::Usual && follows_parting) lineage.drift.reset();
    // Predicted noise allows for what builds up, so any excess over it is new.
    const bool is_new = lineage.noise && !noise_level_of(fact).is_unknown
                            ? lineage.is_repeatable && counterpart_->facts().has_same_inputs
                            : !lineage.drift && is_sudden_drop(before, lineage.agreement_db);
    if (gap != Gap::Excessive || follows_parting || lineage.follows_fault || !is_new) return;
    Suspect suspect{parting_from(counterpart_->facts(), *checked.step, fact, judge_)};
    suspect.reproduction = reproduce(checked, index, *lineage.reference);
    lineage.drift = ledger_.add_suspect(std::move(suspect));
    ledger_.suspects().back().divergence.where.op = whole_op_ended_by(checked.step->node());
  }

  void take_output(const CheckedStep& checked) {
    const Check& check = checked.checks[0];
    Fact& fact = checked.step->results[0];
    if (fact.tensor() == nullptr) return;
    if (checked.step->placed.node == nullptr) return take_output_without_operator(checked);
    const NonFiniteCounts counts = count_non_finite(*fact.tensor());
    if (fact.lineage.birth && (counts.any() || !is_floating(fact.tensor()->dtype))) {
      ledger_.suspects()[*fact.lineage.birth].is_confirmed = true;
    }
    if (check.outcome == Outcome::Untraced) return;
    if (check.outcome != Outcome::Differs && has_traced_results_) return;  // It has its row.
    add_row(checked, 0, counts);
    if (check.outcome == Outcome::Differs) add_wrong_result(checked, 0, nullptr);
    ledger_.tie_last_row_to(fact.lineage);
  }

  // The method returns an input, a weight or a buffer as it is.
  void take_output_without_operator(const CheckedStep& checked) {
    const Check& check = checked.checks[0];
    if (check.is_judged() && !has_traced_results_) ledger_.note_evidence();
    if (check.outcome != Outcome::Differs) return;
    Divergence divergence = wrong_result(as_tensor(check.expected.value).value(),
                                         *checked.step->results[0].tensor(), check.mismatch);
    divergence.kind = Divergence::Kind::Output;
    divergence.message = format("Output {} is not the input or weight that the record returns: {}",
                                checked.output.value(), divergence.message);
    ledger_.add_unplaced(std::move(divergence));
  }

  void add_failure() {
    const std::optional<Executed>& failed = open_->feed().failed();
    if (!failed) return;
    const Divergence failure =
        failure_.value_or(Divergence{.kind = Divergence::Kind::Failure,
                                     .where = {.instruction = failed->instruction},
                                     .message = failure_message(*failed, {})});
    ledger_.add_fault({failure.where}, failure);
  }

  void add_row(const CheckedStep& checked, size_t index, NonFiniteCounts counts) {
    const Step& step = *checked.step;
    const Fact& fact = step.results[index];
    const Check& check = checked.checks[index];
    const Tensor& tensor = *fact.tensor();
    const bool is_traced = check.outcome != Outcome::Untraced;
    ComparedRow row{.where = where_of(checked),
                    .result = index,
                    .status = status_of(check.outcome),
                    .dtype = tensor.dtype,
                    .shape = tensor.sizes,
                    .nan_count = counts.nan,
                    .inf_count = counts.inf};
    if (check.is_judged() && !check.mismatch.is_of_shape) {
      row.new_error = check.mismatch.max_error;
      row.tolerance = check.mismatch.tolerance;
    }
    const auto reference =
        fact.lineage.reference ? as_tensor(*fact.lineage.reference) : std::nullopt;
    // Where nothing could be worked out, the traced value only stands in for its reference.
    const bool stands_in = !check.is_judged() && reference && reference->data == tensor.data;
    const bool may_be_shown = is_traced || counts.any() || counterpart_ != nullptr;
    if (may_be_shown && reference && reference->sizes == tensor.sizes && !stands_in) {
      row.deviation = deviation_between(*reference, tensor);
    }
    if (keeps_values_ && is_traced && reference && !stands_in) {
      row.values = ComparedRow::Values{*reference, tensor};
    }
    has_traced_results_ |= is_traced && !checked.output;
    if (check.is_judged() && !check.expected.is_constant) ledger_.note_evidence();
    ledger_.add_row(std::move(row), is_traced);
  }

  NodeRun where_of(const CheckedStep& checked) const {
    const Step& step = *checked.step;
    return node_run_of(step.placed, step.iteration,
                       checked.output ? call_.sites->site_of(step.placed.node) : checked.site);
  }

  Divergence failure_at(const CheckedStep& checked) const {
    return {.kind = Divergence::Kind::Failure,
            .where = where_of(checked),
            .message = failure_message(checked.observation->executed, checked.obstacle)};
  }

  std::optional<Reproduction> reproduce(const CheckedStep& checked, size_t index,
                                        const Value& expected) {
    return reproduction_of(checked, index, expected, *call_.sites, evaluator_);
  }

  const Call& call_;
  bool keeps_values_;
  const Judge& judge_;
  Evaluator& evaluator_;
  Counterpart* counterpart_;
  std::unique_ptr<OpenCall> open_;
  CauseFinder causes_;
  double sound_db_;
  bool has_reference_outputs_;
  NoisePredictor predictor_;
  Ledger ledger_;
  bool has_traced_results_ = false;
  std::optional<Divergence> failure_;
};

}  // namespace

CallResult compare_call(BuildCalls& build, const Call& call, Counterpart* counterpart,
                        Evaluator& evaluator) {
  return CallComparison(build, call, counterpart, evaluator).run();
}

}  // namespace etlens::comparing
