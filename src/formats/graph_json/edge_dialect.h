// Where ExecuTorch's edge dialect, as upstream reads it, differs from a lowered graph.
#pragma once

#include <string>

#include <etlens/graph/graph.h>

namespace etlens {

/// The Python object that the node calls. An edge operator gives a tensor, and has no bodies.
std::string python_target(const Node& node, bool is_edge_op);

/// Whether the node leaves out a dtype that its `out` variant takes from its result.
bool lacks_dtype_argument(const Node& node);

/// Whether the node's results are one list, as opposed to a tuple.
bool returns_a_list(const Node& node);

/// Upstream's Inspector fails on an output that no node makes, so each literal number gets a node.
void name_literal_outputs(Graph& graph);

}  // namespace etlens
