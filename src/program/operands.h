// What instructions do, told from the file alone: the values that they read and write, and the
// control flow that their jumps stand for.
#pragma once

#include <vector>

#include <etlens/program/program.h>

namespace etlens {

/// Prim ops work on sizes, scalars and aliases. They do not repeat their result, and the runtime
/// gives them no event of their own.
bool is_prim_op(const OperatorName& op);

/// Whether it stores one turn of a loop in the stack of results that is its first argument.
bool is_stacking(const OperatorName& op);

struct Operands {
  std::vector<ValueId> inputs;   // The schema's arguments, without its `out` ones.
  std::vector<ValueId> results;  // With a list of results flattened.
};

/// The method must be well formed. What an in-place operator updates is in both lists.
Operands operands_of(const Method& method, const KernelCall& call);

/// Null unless the value is a list of other values.
template <class Spec>
auto* listed_ids(Spec& spec) {
  auto* integers = std::get_if<IntList>(&spec);
  auto* tensors = std::get_if<TensorList>(&spec);
  return integers != nullptr ? &integers->items : tensors != nullptr ? &tensors->items : nullptr;
}

/// All that it reads or writes, in order.
std::vector<ValueId> values_named_by(const Instruction& instruction);

/// The values that a trace with values logs for it.
std::vector<ValueId> logged_ids(const Method& method, const Instruction& instruction);

/// With each list replaced by its items, less its absent tensors.
std::vector<ValueId> with_lists_opened(const Method& method, const std::vector<ValueId>& ids);

/// For each value, whether it is an input, or the result of a kernel or a move.
std::vector<bool> variables_of(const Method& method);

/// For each instruction, whether it is a jump whose condition is a false that nothing changes.
std::vector<bool> unconditional_jumps(const Method& method);

/// A cond: instructions from `first` up to `middle` run, or else those from `middle` up to `end`.
struct Conditional {
  int32_t first = 0;
  int32_t middle = 0;
  int32_t end = 0;
};

/// Outer ones come before those inside them. The method must be well formed.
std::vector<Conditional> conditionals_of(const Method& method);

}  // namespace etlens
