// Pairs the nodes that compute the same values in two graphs of one model: two builds, or a build
// and its .pt2. A wrong pair is possible, so no verdict rests on one alone.
#pragma once

#include <unordered_map>

#include <etlens/graph/graph.h>

namespace etlens::comparing {

/// From a node of `ours` to a node of `theirs`.
using ValuePairs = std::unordered_map<const Node*, const Node*>;

/// The pairs of `match_nodes`, corrected for what lowering splits, fuses and folds.
ValuePairs pair_values(const Graph& ours, const Graph& theirs);

}  // namespace etlens::comparing
