// Goes through a graph in the order of one call, into the branch taken and round each loop. It
// computes nothing: whoever takes a step fills in its results. A value is dropped after its last
// use.
#pragma once

#include <etlens/analysis/compare/fact.h>
#include <etlens/core/generator.h>

namespace etlens::comparing {

/// One run of a node that has no bodies. Loops add steps of their own, which slice and stack.
struct Step {
  PlacedNode placed;
  std::optional<size_t> iteration;
  std::vector<Fact*> operands;  // One for each of `operand_names`.
  std::vector<Fact> results;    // One for each name in the node's outputs.
  std::vector<bool> is_used;    // Likewise.

  const Node& node() const { return *placed.node; }
};

class GraphWalk {
 public:
  /// Tells whether the run goes into a body next, where the values do not.
  using Oracle = std::function<bool(const Graph& body)>;

  /// `inputs` has a fact for each of the graph's.
  GraphWalk(const Graph& graph, std::vector<Fact> inputs, Oracle enters);
  GraphWalk(const GraphWalk&) = delete;
  GraphWalk& operator=(const GraphWalk&) = delete;

  /// Null at the end.
  Step* next() { return steps_.next(); }

  /// Once it has ended, a fact for each of the graph's outputs.
  std::vector<Fact>& outputs() { return outputs_; }

 private:
  using Facts = std::vector<Fact>;
  struct Scope;

  // Each takes its inputs from `facts`, and leaves its results there.
  Generator<Step> walk(const Graph& graph, Facts& facts, Scope* outer);
  Generator<Step> walk_cond(const Node& node, Facts& facts, Scope& scope);
  Generator<Step> walk_while(const Node& node, Facts& facts, Scope& scope);
  Generator<Step> walk_scan(const Node& node, Facts& facts, Scope& scope);

  Generator<Step> walk_bodies(const Node& node, Facts& facts, Scope& scope);
  Step stacking_step(Facts& slices);

  Oracle enters_;
  std::optional<size_t> iteration_;
  std::map<size_t, Node> stacking_nodes_;  // By the number of slices.
  Facts outputs_;
  Generator<Step> steps_;
};

}  // namespace etlens::comparing
