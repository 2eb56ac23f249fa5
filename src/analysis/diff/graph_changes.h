// Turns matched and unmatched nodes into the few changes that a person would name.
#pragma once

#include <etlens/analysis/annotate/model_overview.h>
#include <etlens/analysis/diff/diff.h>
#include <etlens/analysis/join/node_matching.h>

namespace etlens {

/// For `match_nodes`.
std::vector<NodeSummary> node_summaries_of(const MethodOverview& method);

/// Removals, insertions, changed operators and changed delegation, each in the graph's order.
std::vector<GraphChange> graph_changes(const MethodOverview& before, const MethodOverview& after,
                                       const NodeMatching& matching);

/// The types of its results, and its arguments that no other node computes.
std::string form_of(const OverviewNode& node);

}  // namespace etlens
