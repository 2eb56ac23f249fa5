// Divides an overview into Model Explorer's graphs, for the graph file and its overlays alike.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <etlens/analysis/overview/overview_of_files.h>

namespace etlens {

/// A method without its control-flow bodies, or one such body.
struct ExplorerGraph {
  std::string id;
  const MethodOverview* method = nullptr;
  std::vector<const OverviewNode*> nodes;
  std::vector<size_t> groups;
  std::vector<size_t> partitions;  // Those among the groups.
};

/// Each method's own graph comes before those of its bodies. Throws if there is none.
std::vector<ExplorerGraph> explorer_graphs(const Overview& overview);

/// The method's name, and for a body the groups that lead to it.
std::string explorer_graph_id(const MethodOverview& method, std::optional<size_t> body);

/// "encoder/layer.0", from the innermost body down to the group.
std::string explorer_namespace(const MethodOverview& method, std::optional<size_t> group);

/// Model Explorer gives layers no value, and drops a layer of one node. So each partition has one
/// more node, which stands for the delegate call.
std::string explorer_call_id(const MethodOverview& method, size_t partition);

}  // namespace etlens
