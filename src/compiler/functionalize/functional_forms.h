// For each operator that changes an argument, the one that returns a new tensor instead.
#pragma once

#include <optional>
#include <string>

#include <etlens/compiler/functionalize/graph_writer.h>

namespace etlens::compiler::functional {

/// The position of the input that the node overwrites: `self`, or `out`.
std::optional<size_t> written_input(const Node& node);

/// Turns a node that has such an input into its functional form, which may need nodes before it.
void make_functional(Node& node, GraphWriter& writer);

/// The dtype in which that form gives a result that is then stored as `stored`.
DType computed_dtype(const Node& node, const TensorType& stored, const Graph& graph);

}  // namespace etlens::compiler::functional
