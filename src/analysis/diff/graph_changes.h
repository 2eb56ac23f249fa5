// Turns matched and unmatched nodes into the few changes that a person would name.
#pragma once

#include <etlens/analysis/diff/build_diff.h>
#include <etlens/analysis/diff/node_matching.h>

namespace etlens {

/// Removals, insertions, changed operators and changed delegation, each in the graph's order.
std::vector<GraphChange> graph_changes(const MethodOverview& before, const MethodOverview& after,
                                       const NodeMatching& matching);

}  // namespace etlens
