// Which of a kernel call's arguments it reads and which it writes, told from the file alone.
#pragma once

#include <vector>

#include <etlens/program/program.h>

namespace etlens {

/// Prim ops work on sizes, scalars and aliases. They do not repeat their result, and the runtime
/// gives them no event of their own.
bool is_prim_op(const OperatorName& op);

struct Operands {
  std::vector<ValueId> inputs;   // The schema's arguments, without its `out` ones.
  std::vector<ValueId> results;  // With a list of results flattened.
};

/// The method must be well formed. What an in-place operator updates is in both lists.
Operands operands_of(const Method& method, const KernelCall& call);

/// For each value, whether it is an input, or the result of a kernel or a move.
std::vector<bool> variables_of(const Method& method);

}  // namespace etlens
