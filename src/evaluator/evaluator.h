// Runs a graph node by node, without compiling it, so that every intermediate value can be seen.
#pragma once

#include <functional>
#include <span>

#include <etlens/graph/model.h>
#include <etlens/ops/operator_table.h>
#include <etlens/ops/workspace.h>

namespace etlens {

/// One run of a node, in the top graph or in a body.
struct EvaluatedNode {
  const Node& node;
  std::optional<size_t> iteration;  // Of the innermost loop.
  std::span<const Value> operands;  // One for each of `operand_names`.
  std::span<const Value> results;
};

using Observer = std::function<void(const EvaluatedNode&)>;

class Evaluator {
 public:
  explicit Evaluator(Kernels kernels, const OperatorTable& operators = OperatorTable::built_in())
      : kernels_(kernels), operators_(operators) {}

  /// One node that has no bodies. Throws if its operator is unknown, or refuses the operands.
  std::vector<Value> operator()(const PlacedNode& placed, std::span<const Value> operands);

  /// One call of a functionalized model, from its initial state. Returns all the graph's outputs,
  /// which include the new values of buffers. A caller that must replace values on the way, as
  /// `compare` does, drives a GraphWalk itself.
  std::vector<Value> run(const Model& model, std::span<const Value> inputs,
                         std::span<const Observer> observers = {});

  Workspace& workspace() { return workspace_; }

 private:
  Kernels kernels_;
  const OperatorTable& operators_;
  Workspace workspace_{0};
};

}  // namespace etlens
