// Compares a program's constants with the record's weights. No run is needed for that, so it also
// finds a change that the tolerance of a result would hide, or that lies in a branch not taken.
#pragma once

#include <etlens/analysis/compare/values/tolerance.h>
#include <etlens/analysis/join/node_sites.h>

namespace etlens::comparing {

struct ChangedWeight {
  const Node* reader = nullptr;
  NodeSite site;
  size_t operand = 0;                // Its position among the reader's operands.
  std::optional<Tensor> in_program;  // What the program has in that operand's place, if anything.
  WorstElement worst;
  Cause cause;
};

struct WeightCheck {
  std::vector<ChangedWeight> changed;  // In the graph's order, one for each reader.
  std::vector<std::string> notes;      // On the constants that could not be read.
};

/// `method` is of the build's program, and `weights` are those of `graph`.
WeightCheck check_weights(const Build& build, const Method& method, const MethodGraph& graph,
                          const TensorsByName& weights, ToleranceChecker& checker);

}  // namespace etlens::comparing
