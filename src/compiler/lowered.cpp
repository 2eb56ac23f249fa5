#include <etlens/compiler/lowered.h>
#include <etlens/core/overloaded.h>
#include <etlens/ops/operator_table.h>
#include <etlens/ops/stock_runtime.h>

namespace etlens::compiler {
namespace {

using OperatorsByNodeOp = std::map<std::string, const Operator*, std::less<>>;

OperatorsByNodeOp operators_by_node_op(bool compilable_only) {
  OperatorsByNodeOp operators;
  for (const auto& [name, op] : OperatorTable::built_in().entries()) {
    const Signature signature(op.signature);
    const auto is_mutated = [](const Signature::Parameter& each) { return each.is_mutated(); };
    const bool is_compilable =
        is_in_stock_runtime(name) && signature.results != Signature::Results::Alias &&
        std::none_of(signature.parameters.begin(), signature.parameters.end(), is_mutated);
    if (compilable_only && !is_compilable) continue;
    operators.emplace(op.graph_name(), &op);
  }
  return operators;
}

const Operator* look_up(const OperatorsByNodeOp& operators, std::string_view node_op) {
  const auto found = operators.find(node_op);
  return found != operators.end() ? found->second : nullptr;
}

}  // namespace

bool is_guard(const Node& node) {
  return OpName(node.op).base == "sym_ite" && !node.inputs.empty() &&
         node.inputs.back().argument.get_if<std::string>() != nullptr;
}

Value argument_value(const Argument& argument,
                     const std::function<Value(const std::string&)>& value_of) {
  return match(
      argument.content,
      [&](const ValueName& value) {
        require(value_of != nullptr, "a dynamic value stands where only a literal can");
        return value_of(value.name);
      },
      [](DType dtype) { return Value(static_cast<int64_t>(dtype)); },
      [](const Argument::List&) -> Value { fail("a list stands where a single value should"); },
      [](const Argument::Body&) -> Value { fail("a graph stands where a value should"); },
      [](const auto& literal) { return Value(literal); });
}

const Operator* operator_for(std::string_view node_op) {
  static const OperatorsByNodeOp kOperators = operators_by_node_op(true);
  return look_up(kOperators, node_op);
}

const Operator* any_operator_for(std::string_view node_op) {
  static const OperatorsByNodeOp kOperators = operators_by_node_op(false);
  const Operator* compilable = operator_for(node_op);
  return compilable != nullptr ? compilable : look_up(kOperators, node_op);
}

Operand to_operand(const Argument& argument, std::string_view parameter_type,
                   const std::function<Value(const std::string&)>& value_of) {
  const auto* items = argument.get_if<Argument::List>();
  if (items == nullptr) {
    return std::visit([](const auto& value) { return Operand(value); },
                      argument_value(argument, value_of));
  }
  std::vector<std::optional<Tensor>> tensors;
  std::vector<double> reals;
  std::vector<int64_t> integers;
  for (const Argument& item : *items) {
    const Value value = argument_value(item, value_of);
    const auto* integer = std::get_if<int64_t>(&value);
    if (parameter_type.starts_with("Tensor")) {
      tensors.push_back(as_tensor(value));
    } else if (parameter_type.starts_with("float") && std::holds_alternative<double>(value)) {
      reals.push_back(std::get<double>(value));
    } else {
      if (integer == nullptr) fail("a list of {} holds {}", parameter_type, describe(value));
      integers.push_back(*integer);
      reals.push_back(static_cast<double>(*integer));
    }
  }
  if (parameter_type.starts_with("Tensor")) return tensors;
  return parameter_type.starts_with("float") ? Operand(reals) : Operand(integers);
}

std::vector<Operand> to_operands(const Node& node, const Operator& op,
                                 const std::function<Value(const std::string&)>& value_of) {
  const Signature signature(op.signature);
  std::vector<Operand> operands;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    operands.push_back(
        to_operand(node.inputs[i].argument, signature.parameters.at(i).type, value_of));
  }
  return operands;
}

std::string add_constant(Model& model, std::string_view stem, const Tensor& tensor,
                         std::string_view target) {
  Graph& graph = model.exported.graph;
  std::string name;
  for (size_t number = graph.inputs.size();
       name.empty() || graph.tensor_types.contains(name) || model.weights.contains(name);
       ++number) {
    name = format("{}_constant_{}", stem, number);
  }
  graph.inputs.push_back({ValueName{name}});
  graph.tensor_types[name] = static_type(tensor.dtype, tensor.sizes);
  const PortRole role{PortRole::Kind::Constant, target.empty() ? name : std::string(target)};
  model.exported.input_roles.push_back(role);
  model.weights[role.target] = tensor;
  return name;
}

}  // namespace etlens::compiler
