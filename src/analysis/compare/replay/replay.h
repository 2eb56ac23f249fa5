// Works out each node's results from the operands that the run itself had, and checks them against
// the run's. The run's then take their place, so that a fault shows only where it is made.
#pragma once

#include <etlens/analysis/compare/graph_walk.h>
#include <etlens/analysis/compare/replay/log_cursor.h>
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
  TrackedValue expected;  // As worked out, if the result was traced.
  Mismatch mismatch;
  size_t argument = 0;  // The result's position among the values that its instruction logged.

  bool was_compared() const { return outcome == Outcome::Agrees || outcome == Outcome::Differs; }
};

struct CheckedStep {
  Step* step = nullptr;
  std::vector<Check> checks;  // One for each result.
  const NodeSite* site = nullptr;
  const InstructionRun* run = nullptr;
  /// For a step that only holds one of the method's outputs, its operand, against the log.
  std::optional<size_t> output;
  std::optional<LayerResult> layer;  // Of the observation's blob, if one ends in this node.
  std::string unopened;              // Why its delegate call had to be taken as one unit.
  std::string evaluation_error;      // Why the operator could not be evaluated.
  bool has_tie = false;              // Another kernel may as well have picked other elements.
  InputMask confirmed_inputs;        // A delegate call logged them just so,
  InputMask contradicted_inputs;     // or otherwise.

  bool has_failed() const { return run != nullptr && run->entry.failure; }
};

/// Which of its rivals shows a node's result, going by the values.
struct ChosenSite {
  NodeSite site;
  bool shows_result = false;  // If not, it lies inside a delegate call.
  bool is_uncertain = false;
};

/// Where a replay's outputs start among those of a program, which has `surplus` more. It lists
/// mutated inputs first, and the parameters of a training graph last.
size_t first_output_in_program(const ExportedGraph& graph, size_t surplus);

class Replay {
 public:
  struct Setup {
    const ExportedGraph* graph = nullptr;
    const TensorsByName* weights = nullptr;
    const std::vector<Value>* inputs = nullptr;  // Null if they are unknown.
    MethodState* state = nullptr;                // It is updated when the call ends.
    LogCursor* cursor = nullptr;                 // Null to just evaluate the graph.
    /// Works out only what it takes to check the operators that read the inputs.
    bool probes_inputs = false;
    const CallOpener* opener = nullptr;  // Null to take each delegate call as one unit.
    const std::set<std::string>* shared_buffers = nullptr;  // State, even if it only reads them.
  };

  Replay(const Setup& setup, const ToleranceChecker& checker, Evaluator& evaluator);

  /// Null at the end, or after an instruction that failed. Until the next call, the caller may
  /// fill in the lineage of the step's results.
  CheckedStep* next();

  /// At the end of a call that did not fail, the outputs that the user sees.
  const std::vector<TrackedValue>& outputs() const { return outputs_; }

 private:
  std::vector<TrackedValue> graph_inputs() const;
  void take(Step& step);
  void check_logged(Step& step, const NodeSite& site);
  std::vector<InstructionRun*> enter_calls(Step& step, const NodeSite& site);
  void check_inside(Step& step, InstructionRun& run);
  bool is_needed(const Step& step);
  void compute(Step& step);
  void check(size_t result, const Tensor& traced, bool is_uncertain);
  void end_call();
  CheckedStep* next_output();

  Setup setup_;
  const ToleranceChecker& checker_;
  Evaluator& evaluator_;
  GraphWalk walk_;
  CheckedStep current_;
  ChosenSite chosen_site_;
  enum class Phase { Nodes, Outputs, Failed } phase_ = Phase::Nodes;
  std::vector<TrackedValue> outputs_;
  std::vector<Value> logged_outputs_;
  Step output_step_;
  size_t outputs_checked_ = 0;
};

}  // namespace etlens::comparing
