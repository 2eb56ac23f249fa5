// Which operators of a table a compiled program may call.
#pragma once

#include <etlens/ops/operator_table.h>

namespace etlens::compiler {

/// How the cause starts of the error for an operator that cannot be lowered at all.
constexpr std::string_view kNoKernelOrRule =
    "the stock runtime lacks it, and no decomposition is known";

/// Whether it makes new results, and either ExecuTorch has it or it is a user's own, which the
/// user's app must then register. Only those and the LLM library's may also change an argument.
bool is_compilable(const Operator& op);

/// The entry for a node's operator, such as "aten.add.Tensor", if that is compilable.
const Operator* operator_for(std::string_view node_op,
                             const OperatorTable& table = OperatorTable::built_in());

}  // namespace etlens::compiler
