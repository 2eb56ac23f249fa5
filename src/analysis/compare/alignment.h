// Pairs the nodes of two graphs of one model: two builds, or a build and its .pt2.
//
// Names and handles differ from export to export, but each node remembers the module and the line
// that made it. A wrong pair is possible, so no verdict rests on one alone.
#pragma once

#include <unordered_map>

#include <etlens/graph/graph.h>

namespace etlens::comparing {

/// From a node of `ours` to the node of `theirs` that has the same results.
using Alignment = std::unordered_map<const Node*, const Node*>;

Alignment align_graphs(const Graph& ours, const Graph& theirs);

}  // namespace etlens::comparing
