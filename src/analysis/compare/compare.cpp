#include <etlens/analysis/compare/call_comparison.h>
#include <etlens/analysis/compare/calls/input_matching.h>
#include <etlens/analysis/compare/layers/layer_ranking.h>
#include <etlens/analysis/compare/outputs_alone.h>
#include <etlens/analysis/compare/reference/output_tally.h>
#include <etlens/analysis/compare/token_by_token.h>
#include <etlens/analysis/inspect/run_values.h>
#include <etlens/analysis/join/stand_ins.h>
#include <etlens/core/progress.h>
#include <etlens/program/llm_contract.h>

namespace etlens {
namespace comparing {
namespace {

// Our tuned kernels must not be their own reference. A trace with fates was made by our runtime.
Kernels reference_kernels(const CompareSources& sources, const CompareOptions& options) {
  const Trace* trace = sources.subject.trace;
  const bool ran_here = trace == nullptr ? options.device == nullptr : !trace->fates.empty();
  return options.kernels.value_or(ran_here ? Kernels::Plain : Kernels::Tuned);
}

class Comparer {
 public:
  Comparer(const CompareSources& sources, const CompareOptions& options)
      : sources_(sources),
        options_(options),
        checker_(options, reference_kernels(sources, options)),
        subject_(sources.subject, sources, checker_),
        reference_(ReferenceSource::of(sources, checker_)) {}

  Comparison run() && {
    std::vector<Call>& calls = subject_.calls();
    if (options_.call >= calls.size()) {
      throw Error(format("there is no call {}", *options_.call),
                  format("Choose one from 0 to {} with --run", calls.size() - 1));
    }
    for (const std::string& text : subject_.notes()) note(text);
    CallResult last;
    Phase phase("comparing", calls.size());
    for (size_t index = 0; index < calls.size(); ++index) {
      if (!repeats_last_call(index)) last = compare_one(index);
      add(last, index);
      phase.advance();
    }
    note_unchecked_calls();
    result_.agreement = tally_.agreement();
    result_.budget = options_.budget;
    if (!subject_.stand_ins().empty()) {
      if (result_.passed()) refuse_to_pass(subject_.stand_ins(), subject_file());
      note(format("etlens computed {} from the record.", subject_.stand_ins()));
    }
    if (result_.passed()) {
      require_evidence();
      require_checked_sets();
    }
    if (options_.ranks_layers && !ranking_calls_.empty()) {
      const Record& record = *subject_.build().record;
      rank_layers(record, *record.find_method(ranked_method_->graph->name()), *reference_->model(),
                  ranking_calls_, *options_.operators, result_);
    }
    result_.verdict = verdict_of(result_);
    return std::move(result_);
  }

 private:
  bool repeats_last_call(size_t index) {
    if (index == 0 || reference_ || subject_.has_untaken_sets()) return false;
    const Call& call = subject_.calls()[index];
    const Call& last = subject_.calls()[index - 1];
    return call.run != nullptr && call.method == last.method && !call.method->has_state &&
           call.run->bundled_input_index == last.run->bundled_input_index &&
           log_the_same(*subject_.build().trace, *call.run, *last.run);
  }

  CallResult compare_one(size_t index) {
    Call& call = subject_.calls()[index];
    if (reference_) reference_->share_inputs(*call.method);
    InputMatch match = match_inputs(subject_, index);
    call.inputs = std::move(match.inputs);
    call.is_in_sequence = is_in_sequence(index);
    std::string why_not;
    const std::unique_ptr<ReferenceCall> reference =
        reference_ ? reference_->open(call, why_not) : nullptr;
    if (!why_not.empty()) note(reference_problem_ = why_not);
    CallResult result = in_file(subject_.build().record->file_name(), "",
                                [&] { return compare_call(subject_, call, reference.get()); });
    for (const std::string& text : result.omissions) note(text);
    if (reference) take_omissions(*reference);
    if (reference && reference_->model() != nullptr && result.measured)
      keep_for_ranking(call, *result.measured);
    if (call.inputs && call.inputs->position && !result.leaves_expected_outputs) {
      checked_sets_.insert(first_use_of(*call.inputs->position));
    }
    if (match.is_assumed && !result.divergences.empty() && !result.divergences[0].cause) {
      result.notes.push_back(format(
          "Nothing in the trace confirms that call {} ran on {}. If it did not, that is the cause.",
          index, call.inputs->name));
    }
    return result;
  }

  void keep_for_ranking(const Call& call, const CallResult::MeasuredOutputs& outputs) {
    if (ranked_method_ == nullptr && call.method->layers->is_quantized())
      ranked_method_ = call.method;
    if (call.method == ranked_method_)
      ranking_calls_.add(call.inputs.value().inputs, outputs.expected, outputs.actual);
  }

  // A reference that could not be evaluated as far as any output has checked nothing.
  void take_omissions(ReferenceCall& reference) {
    const bool has_output = std::ranges::any_of(reference.finish(), &TrackedValue::is_known);
    for (const std::string& text : reference.omissions()) note(reference_problem_ = text);
    has_used_reference_ |= has_output || !reference.has_failed();
  }

  // Expected outputs assume that all calls were made in order, from the initial state.
  bool is_in_sequence(size_t index) {
    const std::vector<Call>& calls = subject_.calls();
    const Call& call = calls[index];
    if (!call.inputs || call.follows_gap) return false;
    if (index > 0 && !calls[index - 1].is_in_sequence) return false;
    if (sources_.inputs.empty()) return index == 0 && call.run == nullptr;
    const std::optional<size_t> taken = call.inputs->position;
    return taken && call.position == first_use_of(*taken);
  }

  // A folder may be given again to repeat its inputs, but its expected outputs are of its first
  // use.
  size_t first_use_of(size_t position) const {
    const std::vector<InputSet>& given = sources_.inputs;
    const auto is_same = [&](const InputSet& set) {
      return set.name == given[position].name && set.method == given[position].method;
    };
    return std::ranges::find_if(given, is_same) - given.begin();
  }

  void require_checked_sets() const {
    for (size_t i = 0; i < sources_.inputs.size(); ++i) {
      if (subject_.left_out_sets().contains(i) || checked_sets_.contains(first_use_of(i))) continue;
      const std::string& name = sources_.inputs[i].name;
      if (!subject_.is_taken(i)) {
        throw Error("no call is left that ran on these inputs",
                    "Pass the inputs of the calls that were traced, once for each", name);
      }
      throw Error(
          "its expected outputs could not be checked, as the state that they assume, or the "
          "call's own outputs, are unknown",
          "Give the inputs of every call in order, with a trace that logs all calls and "
          "their outputs, or with the program alone",
          name);
    }
  }

  const std::string& subject_file() const {
    const Build& build = sources_.subject;
    return build.trace != nullptr ? build.trace->file.name : build.program->file_name;
  }

  void require_evidence() const {
    const auto refuse = [&](std::string cause, std::string remedy) {
      if (remedy.ends_with('.')) remedy.pop_back();
      throw Error(std::move(cause), std::move(remedy), subject_file());
    };
    if (sources_.needs_reference && !has_used_reference_) {
      refuse("none of its calls could be held against the reference", reference_problem_);
    }
    // A method that only computes constants has nothing more to show.
    const auto is_whole = [](const ComparedCall& call) {
      return call.checked > 0 && call.unchecked == 0;
    };
    if (has_evidence_ || std::ranges::any_of(result_.calls, is_whole)) return;
    refuse("none of its results could be checked",
           result_.notes.empty() ? "Pass a trace that logs the result of each operator"
                                 : join(result_.notes, " "));
  }

  void add(const CallResult& call, size_t index) {
    has_evidence_ |= call.has_evidence;
    result_.calls.push_back(call.summary);
    if (const auto& measured = call.measured) {
      tally_.add(call.summary.method, measured->reference, measured->expected, measured->actual);
    } else {
      tally_.add_unmeasured();
    }
    for (const ComparedOutput& output : call.outputs)
      result_.outputs.emplace_back(output).call = index;
    const bool is_first_to_diverge = result_.divergences.empty() && !call.divergences.empty();
    if (options_.call ? index != options_.call : index > 0 && !is_first_to_diverge) {
      if (options_.call && !call.divergences.empty()) note(format("Call {} diverges.", index));
      return;
    }
    for (const std::string& text : call.notes) note(text);
    result_.call = index;
    result_.rows = call.rows;
    result_.divergences = call.divergences;
    result_.reproduction = call.reproduction;
    for (Divergence& divergence : result_.divergences) divergence.call = index;
  }

  void note_unchecked_calls() {
    const auto lacking = std::ranges::count_if(
        result_.calls, [](const ComparedCall& call) { return !call.inputs && call.unchecked > 0; });
    if (lacking > 0) {
      note(format(
          "No known inputs reproduce {} of {}, so the operators that read inputs went unchecked "
          "there. Save the inputs as input_0.npy and so on, and pass their folder with --inputs.",
          lacking, counted(result_.calls.size(), "call")));
    }
    const Run* first = subject_.calls().front().run;
    if (first != nullptr && !logs_intermediates(*first)) {
      note(
          "The trace logs only the outputs, so a fault cannot be placed. Trace at the level "
          "kIntermediateOutputs to log each operator's results.");
    }
  }

  void note(const std::string& text) {
    if (std::ranges::count(result_.notes, text) == 0) result_.notes.push_back(text);
  }

  const CompareSources& sources_;
  const CompareOptions& options_;
  ToleranceChecker checker_;
  BuildCalls subject_;
  std::unique_ptr<ReferenceSource> reference_;
  Comparison result_;
  OutputTally tally_;
  const MethodContext* ranked_method_ = nullptr;
  NoisiestCalls ranking_calls_;
  std::set<size_t> checked_sets_;  // Positions among the user's.
  bool has_evidence_ = false;
  bool has_used_reference_ = false;
  std::string reference_problem_;
};

}  // namespace
}  // namespace comparing

Comparison compare(const CompareSources& sources, const CompareOptions& options) {
  const bool has_two_programs = sources.reference && sources.reference->trace == nullptr;
  const bool runs_here = sources.subject.trace == nullptr && sources.subject.program != nullptr;
  const bool judges_outputs = runs_here && (options.budget.is_set() || has_two_programs);
  const bool is_llm = runs_here && llm_contract::is_followed_by(sources.subject.program) &&
                      (has_two_programs || sources.exported != nullptr);
  if (!options.tokens.empty() || (is_llm && judges_outputs))
    return comparing::compare_token_by_token(sources, options);
  if (judges_outputs) return comparing::compare_outputs_alone(sources, options);
  Comparison comparison = comparing::Comparer(sources, options).run();
  if (is_llm) comparing::add_positions(sources, options, comparison);
  return comparison;
}

}  // namespace etlens
