// The sizes of a call's results, and the numbers that prim ops give, as expressions.
//
// The operator table's shape rules take only concrete sizes. They check each call on an example,
// and these rules, which check nothing, say how its results follow the dynamic sizes.
#pragma once

#include <etlens/compiler/decompose/term.h>
#include <etlens/ir/type.h>
#include <etlens/ops/operator.h>

namespace etlens::compiler {

/// False for a user's own operator, and for those that no compiled program calls.
bool has_size_rule(const Operator& op);

/// A shape for each result. `arguments` has one for each parameter, and the shape rule has accepted
/// them.
std::vector<Shape> result_sizes(Lowering& lowering, const Operator& op, const Term::List& arguments,
                                size_t result_count);

/// For an operator that gives a number.
ir::Type result_number(Lowering& lowering, const Operator& op, const Term::List& arguments);

}  // namespace etlens::compiler
