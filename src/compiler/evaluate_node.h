// Runs one node of any graph, by lowering it and calling the operator table.
#pragma once

#include <span>
#include <vector>

#include <etlens/graph/graph.h>
#include <etlens/ops/operator_table.h>
#include <etlens/ops/workspace.h>

namespace etlens::compiler {

/// `operands` has a value for each of `operand_names(node)`, and the result has one for each name
/// in the node's outputs. `graph` holds the node, which must have no bodies. Throws if the operator
/// is unknown, or refuses the operands.
std::vector<Value> evaluate_node(const Node& node, const Graph& graph,
                                 std::span<const Value> operands, const OperatorTable& operators,
                                 Kernels kernels, Workspace& workspace);

}  // namespace etlens::compiler
