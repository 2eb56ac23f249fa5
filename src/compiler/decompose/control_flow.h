// Conditionals and loops: those of an export, and those that rules make.
#pragma once

#include <etlens/compiler/decompose/term.h>
#include <etlens/graph/graph.h>

namespace etlens::compiler {

/// Lowers the nodes of a body, given its inputs, and returns its outputs.
using LowerBody = std::function<Term::List(const Graph& body, const Term::List& inputs)>;

/// For cond, map_impl, scan and while_loop. `arguments` has the node's other inputs, in order.
Term::List lower_control_flow(Lowering& lowering, const Node& node, const Term::List& arguments,
                              const LowerBody& lower_body);

/// See Site::loop and Site::scan.
Term::List lower_while(Lowering& lowering, const Term::List& carried, const Body& test,
                       const Body& step);
Term::List lower_scan(Lowering& lowering, ir::Op::Kind kind, const Term::List& carried,
                      const Term::List& stacks, const Body& step);

}  // namespace etlens::compiler
