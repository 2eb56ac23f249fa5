// What the passes over a lowered graph share.
#pragma once

#include <string>

#include <etlens/graph/model.h>
#include <etlens/ops/evaluate.h>

namespace etlens::compiler {

/// The cause of the error for an operator that cannot be lowered at all.
constexpr std::string_view kNoKernelOrRule =
    "the stock runtime lacks it, and no decomposition is known";

/// A guard is `sym_ite(holds, 0, "its rule")`. Choosing the string fails the call, on any runtime.
constexpr std::string_view kGuardOp = "executorch_prim.sym_ite.Scalar";
bool is_guard(const Node& node);

/// The table's entry for a node's operator, such as "aten.add.Tensor" or
/// "executorch_prim.add.Scalar". Null if the stock runtime has none, or only one that works in
/// place.
const Operator* operator_for(std::string_view node_op);

/// Likewise, but of the whole table.
const Operator* any_operator_for(std::string_view node_op);

/// An argument that is no list. `value_of` gives each named value.
Value argument_value(const Argument& argument,
                     const std::function<Value(const std::string&)>& value_of);

/// An argument as an operand for a parameter of that type. `value_of` gives each named value.
Operand to_operand(const Argument& argument, std::string_view parameter_type,
                   const std::function<Value(const std::string&)>& value_of);

/// A lowered node's inputs, as operands for its operator.
std::vector<Operand> to_operands(const Node& node, const Operator& op,
                                 const std::function<Value(const std::string&)>& value_of);

/// Makes `tensor` a new input of the top graph, and returns its name, which starts with `stem`.
/// Among the weights it is called `target`, which must be free, or else by that made-up name.
std::string add_constant(Model& model, std::string_view stem, const Tensor& tensor,
                         std::string_view target = {});

}  // namespace etlens::compiler
