// Finds which node of one graph is which of another, without trusting names or indices.
#pragma once

#include <etlens/analysis/annotate/model_overview.h>

namespace etlens {

/// For each node, its partner in the other graph. Partners have the same operator.
struct NodeMatching {
  std::vector<std::optional<size_t>> new_of_old;
  std::vector<std::optional<size_t>> old_of_new;
};

NodeMatching match_nodes(const MethodOverview& before, const MethodOverview& after);

/// The types of its results.
std::string result_types_of(const OverviewNode& node);

/// Its arguments that no other node computes, such as "stride=[2, 2]". Weights show only their
/// type.
std::vector<std::string> settings_of(const OverviewNode& node);

}  // namespace etlens
