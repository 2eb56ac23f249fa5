// The calls of one build: those in its trace, or else one for each set of inputs.
#pragma once

#include <etlens/analysis/compare/causes/program_evidence.h>
#include <etlens/analysis/compare/findings/quantization_loss.h>
#include <etlens/analysis/join/method_finder.h>
#include <etlens/program/shared_state.h>
#include <etlens/runtime/module.h>

namespace etlens::comparing {

/// What the files hold of one method.
struct MethodContext {
  std::shared_ptr<const MethodGraph> graph;
  TensorsByName weights;
  std::unique_ptr<ProgramEvidence> evidence;  // Null without a program.
  std::unique_ptr<CallOpener> opener;         // Likewise, or without delegates.
  std::vector<InputSet> given_inputs;         // The user's, if they suit it.
  std::vector<InputSet> stored_inputs;        // The bundle's and the record's.
  std::vector<std::vector<Value>> reference_outputs;
  bool knows_inputs_of_reference = false;  // Of the first of those.
  MethodState state;
  bool has_state = false;
  /// The buffers that the program shares with other methods, or without it, that it may share.
  std::set<std::string> shared_buffers;
  RoundingHistory rounding;
};

struct Call {
  MethodContext* method = nullptr;
  std::shared_ptr<const NodeSites> sites;
  const Run* run = nullptr;  // Null if it is run here.
  std::optional<InputSet> inputs;
  bool follows_load = false;
  bool follows_gap = false;  // Something that the trace does not show may have changed its state.
  bool follows_other_method = false;  // One with which it may share state.
  bool is_in_sequence = false;  // It has the state that the expected outputs of its inputs assume.
  std::optional<size_t> position;  // Of its set, if the user gave as many sets as there are calls.
  /// The calls just before it that --method leaves out, and that may have changed its state.
  std::vector<Call> left_out;
};

/// A call as it is being replayed.
class CallReplay {
 public:
  CallReplay(std::unique_ptr<CallLog> log, const Call& call, Replay::Setup setup,
             const ToleranceChecker& checker, Evaluator& evaluator);

  Replay& replay() { return replay_; }
  const LogCursor& cursor() const { return cursor_; }

 private:
  std::unique_ptr<CallLog> log_;
  LogCursor cursor_;
  Replay replay_;
};

class BuildCalls {
 public:
  /// All arguments must outlive it. Throws if there is no call that can be compared.
  BuildCalls(const Build& build, const CompareSources& sources, const CompareOptions& options,
             const ToleranceChecker& checker, Evaluator& evaluator);

  const Build& build() const { return build_; }
  const CompareOptions& options() const { return options_; }
  const ToleranceChecker& checker() const { return checker_; }
  std::vector<Call>& calls() { return calls_; }
  const std::vector<std::string>& notes() const { return notes_; }

  /// Whether the user's set at `position` has gone with a call, be it one that was left out.
  bool is_taken(size_t position) const { return taken_sets_.contains(position); }
  bool has_untaken_sets() const { return taken_sets_.size() < sources_.inputs.size(); }
  const std::set<size_t>& left_out_sets() const { return left_out_sets_; }

  /// Brings the shared state up to the call. Do so before anything else with it.
  void replay_left_out(const Call& call);

  /// Calls must be opened in order, and replayed to their ends.
  std::unique_ptr<CallReplay> open(const Call& call);

  /// Replays a traced call as if on `inputs`, with a state of its own.
  std::unique_ptr<CallReplay> open_probe(const Call& call, const InputSet& inputs,
                                         MethodState& state);

  /// The state that the call starts from, if all before it have been replayed.
  MethodState state_before(const Call& call) const;

 private:
  void list_traced_calls();
  void add_traced_call(const Run& run, std::string& misfit);
  Call traced_call(const Run& run, const Outline& outline, const std::string& name);
  int64_t agreement_of(const Call& call);  // Results that agree, less those that differ.
  void list_live_calls();
  void add_live_calls(const InputSet& set, const std::vector<Call>& callable);
  void keep_chosen_method();
  std::set<std::string> buffers_in_common(const MethodGraph& graph);
  void find_shared_buffers(MethodContext& method, const Method* compiled);
  MethodContext& context_of(std::shared_ptr<const MethodGraph> graph, const Method* compiled);

  const Build& build_;
  const CompareSources& sources_;
  const CompareOptions& options_;
  const ToleranceChecker& checker_;
  Evaluator& evaluator_;
  MethodFinder finder_;
  std::vector<InputSet> given_;  // The user's, with their positions.
  std::map<std::string, MethodContext> methods_;
  std::vector<Call> calls_;
  SharedState shared_state_;
  std::map<std::string, const MethodContext*> last_writers_;  // Of each shared buffer.
  std::set<std::string> stale_buffers_;  // Shared ones that a gap has followed since their writer.
  std::set<size_t> taken_sets_;
  std::set<size_t> left_out_sets_;
  std::optional<Module> module_;  // To run the program, if there is no trace.
  std::vector<std::string> notes_;
};

}  // namespace etlens::comparing
