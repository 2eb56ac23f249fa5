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
        causes_(judge_, call.method->evidence.get()),
        sound_db_(
            sound_agreement_db(call.method->graph->exported().graph, *call.sites,
                               counterpart != nullptr ? counterpart->facts().graph : nullptr)) {}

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
    compare_outputs({call_, open_->replay().outputs(), sound_db_, is_repeatable_}, counterpart_,
                    judge_, ledger_);
    CallResult result = std::move(ledger_).settle();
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
    is_repeatable_ &= checked.obstacle.empty() && !checked.has_tie;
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
      take_result(checked, i, has_partner[i] && i < partners.size() ? &partners[i] : nullptr);
      if (has_partner[i]) watch_drift(checked, i);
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

    if (checked.checks[index].outcome == Outcome::Unchecked && call_.method->evidence) {
      if (const auto weight = call_.method->evidence->changed_weight(checked, judge_)) {
        add_wrong({{.message = format("its weight {} is wrong", weight->cause.name),
                    .worst = weight->mismatch.worst,
                    .cause = weight->cause}},
                  fact);
      }
    }
    if (std::optional<Suspect> birth = find_birth(step, fact, counts, suspects)) {
      if (!birth->is_designed) birth->reproduction = reproduce(checked, index, fact.value);
      fact.lineage.birth = ledger_.add_suspect(std::move(*birth));
    }
    if (std::optional<Suspect> loss = find_quantization_loss(step)) {
      const SuspectId earlier = fact.lineage.drift;
      const size_t id = ledger_.add_suspect(std::move(*loss));
      if (!earlier || suspects[*earlier].has_cause(Cause::Kind::Coarse)) fact.lineage.drift = id;
    }
  }

  // Of two traces, either may be the one that departs from its record. If both do so alike, they
  // still agree with each other.
  bool is_wrong(const CheckedStep& checked, size_t index, const PartnerResult* partner) {
    const bool differs = checked.checks[index].outcome == Outcome::Differs;
    if (partner == nullptr || !partner->is_wrong) return differs;
    const std::optional<Deviation>& deviation = ledger_.last_row().deviation;
    if (!differs || !deviation || !(deviation->snr_db >= sound_db_)) return true;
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

    if (checked.layer) {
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
      if (!earlier.is_confirmed) continue;
      if (earlier.divergence.where.node == ledger_.last_row().where.node) return Status::Wrong;
      if (cause && earlier.has_cause(cause->kind) &&
          earlier.divergence.cause->name == cause->name) {
        return Status::Downstream;
      }
    }
    return std::nullopt;
  }

  size_t add_wrong(Suspect suspect, Fact& result) {
    suspect.is_confirmed = true;
    result.lineage.follows_fault = true;
    return ledger_.add_suspect(std::move(suspect));
  }

  // Two sound models may part, as long as their outputs meet again. So this only notes where.
  void watch_drift(const CheckedStep& checked, size_t index) {
    Fact& fact = checked.step->results[index];
    const std::optional<Deviation>& deviation = ledger_.last_row().deviation;
    if (!deviation || fact.is_guess || !is_floating(fact.tensor()->dtype)) return;
    Lineage& lineage = fact.lineage;
    const double before = std::exchange(lineage.agreement_db, agreement_db(*deviation));
    const bool is_quantization_loss =
        lineage.drift && ledger_.suspects()[*lineage.drift].divergence.is_quantization_loss();
    if (lineage.agreement_db >= sound_db_) {
      if (!is_quantization_loss) lineage.drift.reset();
      return;
    }
    if (lineage.drift || lineage.follows_fault || !is_sudden_drop(before, lineage.agreement_db))
      return;
    Suspect suspect{parting_from(counterpart_->facts(), *checked.step, fact, judge_)};
    suspect.reproduction = reproduce(checked, index, *lineage.reference);
    lineage.drift = ledger_.add_suspect(std::move(suspect));
  }

  void take_output(const CheckedStep& checked) {
    const Check& check = checked.checks[0];
    Fact& fact = checked.step->results[0];
    fact.lineage = checked.step->operands[0]->lineage;
    if (fact.tensor() == nullptr || checked.step->placed.node == nullptr) return;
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
  Ledger ledger_;
  bool has_traced_results_ = false;
  std::optional<Divergence> failure_;
  bool is_repeatable_ = true;
};

}  // namespace

CallResult compare_call(BuildCalls& build, const Call& call, Counterpart* counterpart,
                        Evaluator& evaluator) {
  return CallComparison(build, call, counterpart, evaluator).run();
}

}  // namespace etlens::comparing
