// The calls of one build: those in its trace, or else one for each set of inputs.
#pragma once

#include <etlens/analysis/compare/causes/causes.h>
#include <etlens/analysis/compare/findings/quantization_loss.h>
#include <etlens/analysis/join/graph_layers.h>
#include <etlens/analysis/join/method_finder.h>
#include <etlens/program/shared_state.h>
#include <etlens/runtime/module.h>

namespace etlens::comparing {

/// What the calls of one method have in common.
struct MethodContext {
  std::shared_ptr<const MethodGraph> graph;
  std::optional<GraphLayers> layers;
  TensorsByName weights;
  std::unique_ptr<ProgramEvidence> evidence;          // Null without a program.
  std::optional<PayloadContext> payloads;             // Of a program that has delegates.
  std::vector<InputSet> given_inputs;                 // The user's sets that it can take.
  std::vector<InputSet> stored_inputs;                // The bundle's, the record's and the .pt2's.
  std::vector<std::vector<Value>> reference_outputs;  // The record's, for each test case.
  bool knows_inputs_of_reference = false;  // The record has the inputs of the first of them.
  MethodState state;
  bool has_state = false;
  /// The buffers that it shares with other methods, or without a program, may share.
  std::set<std::string> shared_buffers;
  RoundingHistory rounding;
};

struct Call {
  MethodContext* method = nullptr;
  std::shared_ptr<const NodeSites> sites;
  const Run* run = nullptr;  // Null if the program is run here.
  std::optional<InputSet> inputs;
  bool follows_load = false;
  bool follows_gap = false;  // Something that the trace does not show may have changed its state.
  bool follows_other_method = false;  // An earlier call was of a method that may share its state.
  bool is_in_sequence = false;        // It has the state that its set's expected outputs assume.
  std::optional<size_t> position;  // Among the calls, if the user gave one set of inputs for each.
  /// The calls just before it that --method leaves out, and that may have changed its state.
  std::vector<Call> left_out;
};

class BuildCalls {
 public:
  /// All arguments must outlive it. Throws if there is no call that can be compared.
  BuildCalls(const Build& build, const CompareSources& sources, ToleranceChecker& checker);

  /// With the trace that a device has made, if the options name one.
  const Build& build() const { return build_; }
  ToleranceChecker& checker() const { return checker_; }
  std::vector<Call>& calls() { return calls_; }
  const std::vector<std::string>& notes() const { return notes_; }

  /// A clause on the delegate calls that were computed from the record. Empty if there are none.
  const std::string& stand_ins() const { return stand_ins_; }
  /// Whether the user's set at `position` is matched with a call, even one that --method leaves
  /// out.
  bool is_taken(size_t position) const { return taken_sets_.contains(position); }
  bool has_untaken_sets() const { return taken_sets_.size() < sources_.inputs.size(); }
  const std::set<size_t>& left_out_sets() const { return left_out_sets_; }

  /// Replays `call.left_out`, to update the shared state. It must precede any other use of `call`.
  void replay_left_out(const Call& call);

  /// Calls must be opened in order, and replayed to their ends.
  std::unique_ptr<Replay> open(const Call& call);

  /// Replays a traced call on the side, from `state`. Given `inputs`, it computes only what tests
  /// them.
  std::unique_ptr<Replay> open_probe(const Call& call, const InputSet* inputs, MethodState& state);

  /// The state that the call starts from, if all before it have been replayed.
  MethodState state_before(const Call& call) const;

 private:
  void list_traced_calls();
  void add_traced_call(const Run& run, std::string& misfit);
  Call traced_call(const Run& run, const Outline& outline, const std::string& name);
  int64_t agreement_of(
      const Call& call);  // The count of results that agree, less those that differ.
  void list_live_calls();
  void add_live_calls(const InputSet& set, const std::vector<Call>& callable);
  void trace_on_device();
  void keep_chosen_method();
  std::set<std::string> buffers_in_common(const MethodGraph& graph);
  void find_shared_buffers(MethodContext& method, const Method* compiled);
  MethodContext& context_of(std::shared_ptr<const MethodGraph> graph, const Method* compiled);

  Build build_;
  const CompareSources& sources_;
  const CompareOptions& options_;
  ToleranceChecker& checker_;
  MethodFinder finder_;
  std::vector<InputSet> given_;  // The user's, with their positions.
  std::map<std::string, MethodContext> methods_;
  std::vector<Call> calls_;
  SharedState shared_state_;
  std::map<std::string, const MethodContext*> last_writers_;  // Of each shared buffer.
  std::set<std::string> stale_buffers_;  // Shared ones that an untraced call may have changed.
  std::set<size_t> taken_sets_;
  std::set<size_t> left_out_sets_;
  std::optional<Module> module_;  // To run the program, if there is no trace.
  std::optional<Trace> device_trace_;
  std::string stand_ins_;
  std::vector<std::string> notes_;
};

}  // namespace etlens::comparing
