#pragma once

#include <string>
#include <vector>

#include <etlens/graph/graph.h>

namespace etlens::compiler::functional {

/// `reshape` and `contiguous` copy only what they must, and a dimension of size 1 never makes them.
/// So one that copies on the example inputs may give a view at other sizes.
bool may_alias_at_size_one(const Node& node, const Graph& graph);

/// The guards, as in ExportedGraph::guards, under which such a node always copies.
std::vector<std::string> guards_of_copy(const Node& node, const Graph& graph);

}  // namespace etlens::compiler::functional
