// Computes each node's results from the operands that the run itself had, and checks them against
// the logged results. Those then replace the computed ones, so a fault shows only where it starts.
#pragma once

#include <etlens/analysis/compare/replay/logged_values.h>
#include <etlens/analysis/compare/values/tolerance.h>

namespace etlens::comparing {

/// The buffers that a method changes, by name, as its calls have left them.
struct MethodState {
  std::map<std::string, TrackedValue, std::less<>> buffers;
  bool is_uncertain = false;  // Calls that the trace does not show may have changed them.
};

struct Check {
  enum class Outcome { Untraced, Agrees, Differs, Unchecked, Skipped };

  Outcome outcome = Outcome::Untraced;
  TrackedValue expected;  // As computed, if the result was traced.
  Mismatch mismatch;
  size_t argument = 0;  // The result's position among the values that its instruction logged.

  bool was_compared() const { return outcome == Outcome::Agrees || outcome == Outcome::Differs; }
};

struct CheckedStep {
  Step* step = nullptr;
  std::vector<Check> checks;  // One for each result.
  const NodeSite* site = nullptr;
  const InstructionRun* run = nullptr;
  std::optional<size_t> output;      // Set if the step is no node, but checks this method output.
  std::optional<LayerResult> layer;  // The delegate's layer that ends in this node, if any.
  std::string unopened;              // Why its delegate call had to be taken as one unit.
  std::string evaluation_error;      // Why the operator could not be evaluated.
  bool has_tie = false;              // Its indices differ, but point at equal elements.
  InputEvidence inputs;

  bool has_failed() const { return run != nullptr && run->entry.failure; }
};

/// Where a replay's outputs start among a program's, which are `surplus` more. A program lists
/// mutated inputs first, and the parameters of a training graph last.
size_t first_output_in_program(const ExportedGraph& graph, size_t surplus);

/// The graph's inputs that are weights or state, in their initial values. The rest are unknown.
std::vector<TrackedValue> initial_values(const ExportedGraph& graph, const TensorsByName& weights,
                                         const std::set<std::string_view>& state);

class Replay {
 public:
  struct Setup {
    const ExportedGraph* graph = nullptr;
    const TensorsByName* weights = nullptr;
    const std::set<std::string>* shared_buffers = nullptr;  // State, even if only read here.
    const std::vector<Value>* inputs = nullptr;             // Null if they are unknown.
    MethodState* state = nullptr;                           // It is updated when the call ends.
    bool probes_inputs = false;  // Computes only what checks the operators that read the inputs.
    const PayloadContext* payloads = nullptr;  // Null to take each delegate call as one unit.
  };

  /// Without a log, it only evaluates the graph.
  Replay(const Setup& setup, ToleranceChecker& checker, std::optional<LogCursor> log = {});

  /// Null at the end, or after an instruction that failed. Until it asks for the next step, the
  /// caller may set the propagated state of this one's results.
  CheckedStep* next() { return steps_.next(); }

  /// At the end of a call that did not fail, the outputs that the user sees.
  const std::vector<TrackedValue>& outputs() const { return outputs_; }

  /// At the end, the instruction at which the call failed, if any.
  const LogEntry* failed() const { return log_ && log_->failed() ? &*log_->failed() : nullptr; }

  const OperatorTable& operators() const { return *checker_.options().operators; }

 private:
  std::vector<TrackedValue> graph_inputs() const;
  Generator<CheckedStep> steps();
  void check_node(Step& step, const NodeSite& site);
  void check_logged(Step& step, const NodeSite& site);
  std::vector<InstructionRun*> enter_calls(Step& step, const NodeSite& site);
  void check_inside(Step& step, InstructionRun& run);
  bool is_needed(const Step& step);
  void compute(Step& step);
  void check(size_t result, const Tensor& traced, bool is_uncertain);
  void keep_outputs_and_state();

  Setup setup_;
  ToleranceChecker& checker_;
  std::optional<LogCursor> log_;
  GraphWalk<TrackedValue> walk_;
  CheckedStep current_;
  ChosenSite chosen_site_;
  std::vector<TrackedValue> outputs_;
  Generator<CheckedStep> steps_ = steps();
};

}  // namespace etlens::comparing
