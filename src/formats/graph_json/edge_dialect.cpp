#include <set>

#include <etlens/core/text.h>
#include <etlens/formats/graph_json/edge_dialect.h>
#include <etlens/ops/operator_table.h>

namespace etlens {
namespace {

// The Python function that a prim op stands for, if upstream's reader accepts that one.
std::optional<std::string> python_function_of(std::string_view op) {
  static const std::set<std::string_view> kOperators = {"add", "sub", "mul", "floordiv", "mod",
                                                        "eq",  "le",  "ge",  "lt",       "gt"};
  if (!op.starts_with("executorch_prim.") || !op.ends_with(".Scalar")) return std::nullopt;
  const std::string_view base = OpName(op).base;
  if (kOperators.contains(base)) return format("_operator.{}", base);
  if (base.starts_with("sym_")) return format("torch.{}", base);
  return std::nullopt;
}

}  // namespace

std::string python_target(const Node& node, bool is_edge_op) {
  return python_function_of(node.op).value_or(
      (is_edge_op ? "executorch.exir.dialects.edge.ops." : "torch.ops.") + node.op);
}

bool lacks_dtype_argument(const Node& node) {
  const Operator* op = OperatorTable::built_in().resolve(node.op);
  return op != nullptr && op->traits.is(Family::Factory, Family::Cast) &&
         node.find_input("dtype") == nullptr;
}

bool returns_a_list(const Node& node) {
  const Operator* op = OperatorTable::built_in().resolve(node.op);
  return op != nullptr && op->gives_list();
}

void name_literal_outputs(Graph& graph) {
  using Kind = ScalarType::Kind;
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    Argument& output = graph.outputs[i];
    const std::string name = format("literal_output_{}", i);
    const auto make = [&](Kind kind, std::string_view op, const Argument& other) {
      graph.scalar_types[name] = {kind};
      graph.nodes.push_back({.name = name,
                             .op = format("executorch_prim.{}.Scalar", op),
                             .inputs = {{"a", output}, {"b", other}},
                             .outputs = {{ValueName{name}}}});
      output = {ValueName{name}};
    };
    if (output.get_if<int64_t>() != nullptr) make(Kind::Int, "mul", {int64_t{1}});
    if (output.get_if<double>() != nullptr) make(Kind::Float, "mul", {1.0});
    if (output.get_if<bool>() != nullptr) make(Kind::Bool, "eq", {true});
  }
}

}  // namespace etlens
