// Goes through a graph in the order of one call, into the branch taken and round each loop. It
// computes nothing: whoever takes a step fills in its results. A value is dropped after its last
// use.
#pragma once

#include <etlens/analysis/compare/values/tracked_value.h>
#include <etlens/core/generator.h>

namespace etlens::comparing {

/// One run of a node that has no bodies. Loops add steps of their own, which slice and stack.
struct Step {
  PlacedNode placed;
  std::optional<size_t> iteration;
  std::vector<TrackedValue*> operands;  // One for each of `operand_names`.
  std::vector<TrackedValue> results;    // One for each name in the node's outputs.
  std::vector<bool> is_used;            // Likewise.

  const Node& node() const { return *placed.node; }
};

class GraphWalk {
 public:
  /// Tells whether the run goes into a body next, where the values do not.
  using BranchHint = std::function<bool(const Graph& body)>;

  /// `inputs` has a fact for each of the graph's.
  GraphWalk(const Graph& graph, std::vector<TrackedValue> inputs, BranchHint enters);
  GraphWalk(const GraphWalk&) = delete;
  GraphWalk& operator=(const GraphWalk&) = delete;

  /// Null at the end.
  Step* next() { return steps_.next(); }

  /// Once it has ended, a fact for each of the graph's outputs.
  std::vector<TrackedValue>& outputs() { return outputs_; }

 private:
  using TrackedValues = std::vector<TrackedValue>;
  struct Scope;

  // Each takes its inputs from `facts`, and leaves its results there.
  Generator<Step> walk(const Graph& graph, TrackedValues& values, Scope* outer);
  Generator<Step> walk_cond(const Node& node, TrackedValues& values, Scope& scope);
  Generator<Step> walk_while(const Node& node, TrackedValues& values, Scope& scope);
  Generator<Step> walk_scan(const Node& node, TrackedValues& values, Scope& scope);

  Generator<Step> walk_bodies(const Node& node, TrackedValues& values, Scope& scope);
  Step stacking_step(TrackedValues& slices);

  BranchHint enters_;
  std::optional<size_t> iteration_;
  std::map<size_t, Node> stacking_nodes_;  // By the number of slices.
  TrackedValues outputs_;
  Generator<Step> steps_;
};

}  // namespace etlens::comparing
