#pragma once

#include <functional>

#include <etlens/compiler/decompose/lowering.h>

namespace etlens::compiler {

/// Lowers the nodes of a body, given its inputs, and returns its outputs.
using LowerBody = std::function<Term::List(const Graph& body, const Term::List& inputs)>;

/// For cond, map_impl, scan and while_loop. `arguments` has the node's other inputs, in order.
Term::List lower_control_flow(Lowering& lowering, const Node& node, const Term::List& arguments,
                              const LowerBody& lower_body);

}  // namespace etlens::compiler
