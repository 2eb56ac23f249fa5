#include <cmath>

#include <etlens/analysis/compare/births.h>
#include <etlens/analysis/compare/call_comparison.h>
#include <etlens/analysis/compare/causes.h>
#include <etlens/analysis/compare/descriptions.h>
#include <etlens/analysis/compare/model_gap.h>
#include <etlens/analysis/compare/operator_traits.h>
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
    compare_outputs();
    settle_rows();
    return std::move(result_);
  }

 private:
  // A row, and what may still change its status.
  struct Entry {
    ComparedRow row;
    bool is_traced = false;
    bool follows_fault = false;
    SuspectId birth;
    SuspectId drift;
  };

  void take_node(const CheckedStep& checked) {
    const Step& step = *checked.step;
    const std::vector<PartnerResult> partners = counterpart_ != nullptr
                                                    ? counterpart_->partner_of(step.node())
                                                    : std::vector<PartnerResult>();
    const std::vector<bool> has_partner =
        pass_on_lineage(checked, partners, counterpart_, evaluator_);
    is_repeatable_ &= checked.obstacle.empty() && !checked.has_tie;
    if (checked.observation != nullptr && checked.observation->executed.failure) {
      failure_ = failure_at(checked);
      return;
    }
    if (!checked.obstacle.empty()) result_.notes.push_back(skipping_note(checked));
    if (!checked.unopened.empty()) result_.notes.push_back(checked.unopened);
    if (checked.contradicted_inputs.any()) {
      result_.notes.push_back(format(
          "A delegate call logged other inputs than those of {}, so the logged ones were used.",
          call_.inputs->name));
    }
    for (size_t i = 0; i < step.results.size(); ++i) {
      if (!step.is_used[i]) continue;
      take_result(checked, i, has_partner[i] && i < partners.size() ? &partners[i] : nullptr);
      if (has_partner[i]) watch_drift(checked, i);
      if (!entries_.empty() && step.results[i].tensor() != nullptr) tie_entry_to(step.results[i]);
    }
  }

  void take_result(const CheckedStep& checked, size_t index, const PartnerResult* partner) {
    const Step& step = *checked.step;
    Fact& fact = checked.step->results[index];
    if (fact.tensor() == nullptr) return;
    const NonFiniteCounts counts = count_non_finite(*fact.tensor());
    add_entry(checked, index, counts);
    inherit_births(step, fact, counts, suspects_);
    if (is_wrong(checked, index, partner)) return add_wrong_result(checked, index, partner);

    if (checked.checks[index].outcome == Outcome::Unchecked && call_.method->evidence) {
      if (const auto weight = call_.method->evidence->changed_weight(checked, judge_)) {
        confirm(
            add_suspect(checked, {{.message = format("its weight {} is wrong", weight->cause.name),
                                   .worst = weight->mismatch.worst,
                                   .cause = weight->cause}}),
            fact);
      }
    }
    if (std::optional<Suspect> birth = find_birth(step, fact, counts, suspects_)) {
      if (!birth->is_designed) birth->reproduction = reproduce(checked, index, fact.value);
      fact.lineage.birth = add_suspect(checked, std::move(*birth));
    }
    if (std::optional<Suspect> loss = find_quantization_loss(step)) {
      const SuspectId earlier = fact.lineage.drift;
      const size_t id = add_suspect(checked, std::move(*loss));
      if (!earlier || suspects_[*earlier].has_cause(Cause::Kind::Coarse)) fact.lineage.drift = id;
    }
  }

  // Of two traces, either may be the one that departs from its record. If both do so alike, they
  // still agree with each other.
  bool is_wrong(const CheckedStep& checked, size_t index, const PartnerResult* partner) {
    const bool differs = checked.checks[index].outcome == Outcome::Differs;
    if (partner == nullptr || !partner->is_wrong) return differs;
    const std::optional<Deviation>& deviation = entries_.back().row.deviation;
    if (!differs || !deviation || !(deviation->snr_db >= sound_db_)) return true;
    result_.notes.push_back(format(
        "Both traces depart from the record at {}, in the same way. Compare one alone to see how.",
        checked.step->node().name));
    return false;
  }

  void add_wrong_result(const CheckedStep& checked, size_t index, const PartnerResult* partner) {
    Fact& fact = checked.step->results[index];
    const Check& check = checked.checks[index];
    const Tensor& actual = *fact.tensor();
    const bool is_ours = check.outcome == Outcome::Differs;
    const bool is_against_partner = partner != nullptr && partner->is_wrong;
    const Value& expected = is_against_partner ? *fact.lineage.reference : check.expected.value;
    Suspect suspect{wrong_result(
        as_tensor(expected).value(), actual,
        is_against_partner ? judge_.against(std::get<Tensor>(expected), actual) : check.mismatch)};
    Divergence& divergence = suspect.divergence;
    if (is_against_partner && !is_ours) {
      divergence.message +=
          format(", but it is {} that departs from its record", counterpart_->facts().name);
    }
    if (is_ours) divergence.cause = causes_.likely_cause(checked, index);
    if (is_ours && !divergence.cause && check.expected.is_constant) {
      divergence.cause = constant_cause(check.expected);
    }
    if (is_ours) add_context(divergence, checked, check.expected, *call_.sites);

    if (checked.layer) {
      const PlacedNode& first = checked.observation->opened->nodes_of(checked.layer->layer).front();
      entries_.back().row.where = node_run_of(first, checked.step->iteration, checked.site);
    }

    // A loop repeats its fault, and a spoilt value spoils each of its readers.
    for (const Suspect& earlier : suspects_) {
      const std::optional<Cause>& cause = earlier.divergence.cause;
      const bool is_same_node = earlier.divergence.where.node == entries_.back().row.where.node;
      const bool is_same_cause = cause && divergence.cause &&
                                 cause->kind == divergence.cause->kind &&
                                 cause->name == divergence.cause->name;
      if (!earlier.is_confirmed || !(is_same_node || is_same_cause)) continue;
      entries_.back().row.status = is_same_node ? Status::Wrong : Status::Downstream;
      fact.lineage.follows_fault = true;
      return;
    }
    if (!has_confirmed()) suspect.reproduction = reproduce(checked, index, expected);
    const bool is_non_finite =
        divergence.kind == Divergence::Kind::Nan || divergence.kind == Divergence::Kind::Inf;
    const size_t id = add_suspect(checked, std::move(suspect));
    suspects_[id].divergence.where = entries_.back().row.where;
    if (is_non_finite) fact.lineage.birth = id;
    confirm(id, fact);
  }

  // Two sound models may part, as long as their outputs meet again. So this only notes where.
  void watch_drift(const CheckedStep& checked, size_t index) {
    Fact& fact = checked.step->results[index];
    const std::optional<Deviation>& deviation = entries_.back().row.deviation;
    if (!deviation || fact.is_guess || !is_floating(fact.tensor()->dtype)) return;
    Lineage& lineage = fact.lineage;
    const double before = std::exchange(lineage.agreement_db, agreement_db(*deviation));
    const bool is_quantization_loss =
        lineage.drift && (suspects_[*lineage.drift].has_cause(Cause::Kind::Clipping) ||
                          suspects_[*lineage.drift].has_cause(Cause::Kind::Coarse));
    if (lineage.agreement_db >= sound_db_) {
      if (!is_quantization_loss) lineage.drift.reset();
      return;
    }
    if (lineage.drift || lineage.follows_fault || !is_sudden_drop(before, lineage.agreement_db))
      return;
    Suspect suspect{parting_from(counterpart_->facts(), *checked.step, fact, judge_)};
    suspect.reproduction = reproduce(checked, index, *lineage.reference);
    lineage.drift = add_suspect(checked, std::move(suspect));
  }

  void take_output(const CheckedStep& checked) {
    const Check& check = checked.checks[0];
    Fact& fact = checked.step->results[0];
    fact.lineage = checked.step->operands[0]->lineage;
    if (fact.tensor() == nullptr || checked.step->placed.node == nullptr) return;
    const NonFiniteCounts counts = count_non_finite(*fact.tensor());
    if (fact.lineage.birth && (counts.any() || !is_floating(fact.tensor()->dtype))) {
      suspects_[*fact.lineage.birth].is_confirmed = true;
    }
    if (check.outcome == Outcome::Untraced) return;
    if (check.outcome != Outcome::Differs && has_traced_results_) return;  // It has its row.
    add_entry(checked, 0, counts);
    if (check.outcome == Outcome::Differs) add_wrong_result(checked, 0, nullptr);
    tie_entry_to(fact);
  }

  void add_failure() {
    const std::optional<Executed>& failed = open_->feed().failed();
    if (!failed) return;
    Suspect suspect{failure_.value_or(Divergence{.kind = Divergence::Kind::Failure,
                                                 .where = {.instruction = failed->instruction},
                                                 .message = failure_message(*failed, {})}),
                    entries_.size(), true};
    entries_.push_back({{suspect.divergence.where}, true});
    suspects_.push_back(std::move(suspect));
  }

  void compare_outputs() {
    const std::vector<Fact>& outputs = open_->replay().outputs();
    if (counterpart_ != nullptr) {
      std::vector<Value> theirs;
      for (const Fact& fact : counterpart_->outputs()) theirs.push_back(fact.value);
      const bool is_due = counterpart_->facts().has_same_inputs;
      if (theirs.size() == outputs.size())
        compare_with(theirs, counterpart_->facts().name, is_due, false);
    }
    const auto& cases = call_.method->reference_outputs;
    const int32_t test_case = call_.run != nullptr ? call_.run->bundled_input_index : -1;
    const bool is_due = is_repeatable_ && !call_.method->has_state;
    if (call_.inputs && !call_.inputs->expected_outputs.empty()) {
      compare_with(call_.inputs->expected_outputs, call_.inputs->name, is_due, true);
    } else if (test_case >= 0 && test_case < std::ssize(cases)) {
      compare_with(cases[test_case], format("test case {} of the record", test_case), is_due, true);
    } else if (cases.size() == 1 && !call_.method->knows_inputs_of_reference) {
      compare_with(cases[0], "the record", false, true);
    }
  }

  // `is_due` says that the outputs should match. Stored ones may list mutated inputs first.
  void compare_with(std::span<const Value> expected, const std::string& name, bool is_due,
                    bool is_stored) {
    const std::vector<Fact>& outputs = open_->replay().outputs();
    if (expected.size() < outputs.size()) return;
    expected = expected.last(outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      const std::optional<Tensor> actual = as_tensor(outputs[i].value);
      const std::optional<Tensor> wanted = as_tensor(expected[i]);
      if (!actual || !wanted || !wanted->has_data() || outputs[i].is_guess) continue;
      const OutputGap gap = gap_between(*wanted, *actual, sound_db_, judge_);
      result_.outputs.push_back({0, i, name, gap.deviation, gap.passed});
      if (const SuspectId drift = outputs[i].lineage.drift; drift && gap.deviation) {
        Suspect& suspect = suspects_[*drift];
        const bool is_loss =
            suspect.has_cause(Cause::Kind::Clipping) || suspect.has_cause(Cause::Kind::Coarse);
        const bool is_harmed =
            is_loss ? is_due && agreement_db(*gap.deviation) < kSoundQuantizedOutputDb
                    : !gap.passed && !is_stored;
        suspect.is_confirmed |= is_harmed && is_floating(actual->dtype);
        if (is_harmed) result_.outputs.back().passed = false;
      }
      if (gap.passed || has_confirmed()) continue;
      const bool is_finding = is_due && is_stored && outputs[i].producer.node != nullptr &&
                              (sound_db_ > kSoundQuantizedOutputDb || judge_.has_fixed_tolerance());
      if (is_finding) {
        add_output_gap(outputs[i], i, name, *wanted, gap);
      } else {
        result_.notes.push_back(output_gap_note(i, name, gap.deviation, is_due));
      }
    }
  }

  void add_output_gap(const Fact& output, size_t index, const std::string& name,
                      const Tensor& wanted, const OutputGap& gap) {
    const Tensor actual = as_tensor(output.value).value();
    Divergence divergence = wrong_result(wanted, actual, judge_.against(wanted, actual));
    divergence.where = node_run_of(output.producer, {}, call_.sites->site_of(output.producer.node));
    divergence.message = format(
        "output {} is not what {} expects, though no operator departs from the record: the model "
        "changed before the record was taken, or the expected output is stale",
        index, name);
    entries_.push_back(
        {{divergence.where, 0, Status::Wrong, actual.dtype, actual.sizes, gap.deviation}, true});
    suspects_.push_back({std::move(divergence), entries_.size() - 1, true});
  }

  void settle_rows() {
    const auto is_confirmed = [&](SuspectId id) { return id && suspects_[*id].is_confirmed; };
    for (Suspect& suspect : suspects_) {
      if (!suspect.is_confirmed) {
        if (auto note = unconfirmed_note(suspect, !result_.outputs.empty())) {
          result_.notes.push_back(std::move(*note));
        }
        continue;
      }
      entries_[suspect.row].row.status = Status::Wrong;
      if (result_.divergences.empty()) result_.reproduction = std::move(suspect.reproduction);
      result_.divergences.push_back(suspect.divergence);
    }
    for (Entry& entry : entries_) {
      ComparedRow& row = entry.row;
      const bool deviates =
          row.deviation && !(row.deviation->max_abs_error <= row.tolerance.value_or(0));
      if (row.status == Status::Ok &&
          (is_confirmed(entry.birth) ||
           (deviates && (entry.follows_fault || is_confirmed(entry.drift))))) {
        row.status = Status::Downstream;
      }
      if (!entry.is_traced && row.status != Status::Wrong) continue;
      if (row.status != Status::Skipped) {
        ++(row.status == Status::Unchecked ? result_.summary.unchecked : result_.summary.checked);
      }
      result_.rows.push_back(std::move(row));
    }
    if (result_.reproduction) result_.reproduction->graph = call_.method->graph;
    result_.summary.method = call_.method->graph->name();
    if (call_.inputs) result_.summary.inputs = call_.inputs->name;
  }

  void add_entry(const CheckedStep& checked, size_t index, NonFiniteCounts counts) {
    const Step& step = *checked.step;
    const Fact& fact = step.results[index];
    const Check& check = checked.checks[index];
    const Tensor& tensor = *fact.tensor();
    Entry& entry = entries_.emplace_back(
        Entry{{where_of(checked), index, status_of(check.outcome), tensor.dtype, tensor.sizes},
              check.outcome != Outcome::Untraced});
    ComparedRow& row = entry.row;
    row.nan_count = counts.nan;
    row.inf_count = counts.inf;
    const bool is_judged = check.outcome == Outcome::Agrees || check.outcome == Outcome::Differs;
    if (is_judged && !check.mismatch.is_of_shape) {
      row.new_error = check.mismatch.max_error;
      row.tolerance = check.mismatch.tolerance;
    }
    const auto reference =
        fact.lineage.reference ? as_tensor(*fact.lineage.reference) : std::nullopt;
    // Where nothing could be worked out, the traced value only stands in for its reference.
    const bool stands_in = !is_judged && reference && reference->data == tensor.data;
    const bool may_be_shown = entry.is_traced || counts.any() || counterpart_ != nullptr;
    if (may_be_shown && reference && reference->sizes == tensor.sizes && !stands_in) {
      row.deviation = deviation_between(*reference, tensor);
    }
    if (keeps_values_ && entry.is_traced && reference && !stands_in) {
      row.values = ComparedRow::Values{*reference, tensor};
    }
    has_traced_results_ |= entry.is_traced && !checked.output;
  }

  void tie_entry_to(const Fact& fact) {
    Entry& entry = entries_.back();
    entry.follows_fault = fact.lineage.follows_fault;
    entry.birth = fact.lineage.birth;
    entry.drift = fact.lineage.drift;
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

  // It is about the last entry.
  size_t add_suspect(const CheckedStep& checked, Suspect suspect) {
    suspect.divergence.where = where_of(checked);
    suspect.row = entries_.size() - 1;
    suspects_.push_back(std::move(suspect));
    return suspects_.size() - 1;
  }

  void confirm(size_t id, Fact& result) {
    suspects_[id].is_confirmed = true;
    result.lineage.follows_fault = true;
  }

  bool has_confirmed() const {
    return std::any_of(suspects_.begin(), suspects_.end(),
                       [](const Suspect& suspect) { return suspect.is_confirmed; });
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
  std::vector<Entry> entries_;
  bool has_traced_results_ = false;
  Suspects suspects_;
  std::optional<Divergence> failure_;
  bool is_repeatable_ = true;
  CallResult result_;
};

}  // namespace

CallResult compare_call(BuildCalls& build, const Call& call, Counterpart* counterpart,
                        Evaluator& evaluator) {
  return CallComparison(build, call, counterpart, evaluator).run();
}

}  // namespace etlens::comparing
