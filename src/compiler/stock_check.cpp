#include <etlens/compiler/lowered.h>
#include <etlens/compiler/stock_check.h>
#include <etlens/ops/stock_runtime.h>

namespace etlens::compiler {
namespace {

Value stand_in_for(const Graph& top, std::string_view name) {
  if (const TensorType* type = top.type_of(name)) {
    return Tensor::without_data(type->dtype, largest_sizes(*type));
  }
  const ScalarType::Kind kind = top.scalar_types.at(name).kind;
  if (kind == ScalarType::Kind::Bool) return true;
  return kind == ScalarType::Kind::Int ? Value(int64_t{1}) : Value(1.0);
}

// Stock accepts for a number only the value that the program stores.
void require_tensor_inputs(const ExportedGraph& exported) {
  for (const Argument* input : exported.user_inputs()) {
    const auto* value = input->get_if<ValueName>();
    if (value == nullptr || exported.graph.type_of(value->name) != nullptr) continue;
    throw Error(format("the input {} is a dynamic number, and the stock runtime lets only tensors "
                       "change from call to call",
                       value->name),
                "Pass it as a tensor, and read that with item()");
  }
}

void require_right_call(const Node& node, const Graph& top) {
  const Operator* op = operator_for(node.op);
  if (op == nullptr) return;
  std::vector<Tensor> results;
  for (const std::string_view name : value_names(node.outputs)) {
    if (top.type_of(name) != nullptr) results.push_back(std::get<Tensor>(stand_in_for(top, name)));
  }
  const std::vector<Operand> operands =
      to_operands(node, *op, [&](const std::string& name) { return stand_in_for(top, name); });
  const std::optional<StockFault> fault = stock_fault(*op, operands, results);
  if (!fault) return;
  const std::string place = node.origin.source().location();
  throw Error(format("the stock runtime would {} {}{}: {}",
                     fault->kind == StockFault::Kind::Rejected ? "reject" : "miscompute", op->name,
                     place.empty() ? "" : " at " + place, fault->cause),
              "Rewrite that line, perhaps with another dtype");
}

}  // namespace

void require_right_on_stock(const Model& lowered) {
  const Graph& top = lowered.exported.graph;
  require_tensor_inputs(lowered.exported);
  top.for_each_node([&](const Node& node, const Graph&) { require_right_call(node, top); });
}

}  // namespace etlens::compiler
