// Finds which node each layer of a payload gives the value of, where it has no debug handles.
//
// The call's part of the graph is computed from the same inputs, and a node goes with the layer
// whose result is all but its own. After a fault nothing agrees any more. The faulty layer is then
// the first that, put in the place of some node, makes a later node agree again.
#pragma once

#include <etlens/analysis/join/call_graphs.h>
#include <etlens/delegates/payload.h>
#include <etlens/evaluator/evaluator.h>

namespace etlens::comparing {

struct MatchedLayer {
  /// The layers since the last ones that have a node. The last of them is this one.
  std::vector<size_t> layers;
  /// The operator that does the work, and then the nodes up to the one whose value it gives.
  std::vector<PlacedNode> nodes;
  std::optional<Dims> order;  // That lays its result out like the node's, if the values told.
};

/// `results` has the value of each layer. `known` has the call's inputs and the weights that it
/// holds, by their names in the graph.
std::vector<MatchedLayer> match_layers(const Payload& payload, std::span<const Tensor> results,
                                       const CallGraph& call, const NameViewMap<Value>& known,
                                       Evaluator& evaluator);

}  // namespace etlens::comparing
