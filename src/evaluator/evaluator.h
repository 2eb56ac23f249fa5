// Runs a graph node by node, without compiling it, so that every intermediate value can be seen.
#pragma once

#include <functional>
#include <span>

#include <etlens/evaluator/graph_walk.h>
#include <etlens/graph/model.h>
#include <etlens/ops/operator_table.h>
#include <etlens/ops/workspace.h>

namespace etlens {

/// One run of a node, in the top graph or in a body.
struct EvaluatedNode {
  const Node& node;
  std::optional<size_t> iteration;  // Of the innermost loop.
  std::span<const Value> operands;  // One for each of `operand_names`.
  std::span<Value> results;         // The nodes after it read what an observer puts here.

  /// What the run took, in units of about one floating-point operation's time. It is counted and
  /// not timed, so that what is decided by it is the same on any machine.
  double work() const;
};

using Observer = std::function<void(const EvaluatedNode&)>;

/// The same call once more, with some results replaced: "what if only this layer were quantized?"
/// It starts from the values of the unchanged call, so only the nodes from `first` on run again.
struct Trial {
  const Node* first = nullptr;  // No earlier node's results are replaced.
  Observer change;
  std::function<void(std::vector<Value>)> take_outputs;
};

class Evaluator {
 public:
  explicit Evaluator(Kernels kernels, const OperatorTable& operators = OperatorTable::built_in())
      : kernels_(kernels), operators_(operators) {}

  /// One node that has no bodies. Throws if its operator is unknown, or refuses the operands.
  std::vector<Value> operator()(const PlacedNode& placed, std::span<const Value> operands);

  /// One call of a functionalized model, from its initial state. Returns all the graph's outputs,
  /// which include the new values of buffers. The observers do not see the trials.
  std::vector<Value> run(const Model& model, std::span<const Value> inputs,
                         std::span<const Observer> observers = {},
                         std::span<const Trial> trials = {});

  Workspace& workspace() { return workspace_; }

 private:
  void run_step(WalkStep<PlainSlot>& step, std::span<const Observer> observers);
  void run_trial(const GraphWalk<PlainSlot>& unchanged, const Trial& trial);

  Kernels kernels_;
  const OperatorTable& operators_;
  Workspace workspace_{0};
};

}  // namespace etlens
