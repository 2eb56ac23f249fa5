#include <algorithm>
#include <map>

#include <etlens/compiler/functionalize/functional_forms.h>
#include <etlens/core/error.h>

namespace etlens::compiler::functional {
namespace {

std::string functional_op(std::string_view op) {
  static const std::map<std::string_view, std::string_view> kIrregular = {
      {"aten.bernoulli_.float", "aten.bernoulli.p"},
      {"aten.float_power_.Scalar", "aten.float_power.Tensor_Scalar"},
      {"aten.float_power_.Tensor", "aten.float_power.Tensor_Tensor"},
      {"aten.floor_divide_.Tensor", "aten.floor_divide.default"},
      {"aten.ldexp_.default", "aten.ldexp.Tensor"},
      {"aten.normal_.default", "aten.normal_functional.default"},
      {"aten.pow_.Scalar", "aten.pow.Tensor_Scalar"},
      {"aten.pow_.Tensor", "aten.pow.Tensor_Tensor"},
      {"aten.transpose_.default", "aten.transpose.int"},
      {"aten.zero_.default", "aten.zeros_like.default"},
  };
  if (const auto found = kIrregular.find(op); found != kIrregular.end()) {
    return std::string(found->second);
  }
  const std::string_view name = OpName(op).base;
  const std::string_view overload = OpName(op).overload;
  if (!is_in_place(op)) {
    if (const Operator* entry = OperatorTable::built_in().resolve(op)) return entry->graph_name();
    if (overload == "out") return format("aten.{}.default", name);
    return std::string(op.substr(0, op.rfind("_out")));
  }
  if (name.starts_with("__i")) return format("aten.__{}.{}", name.substr(3), overload);
  return format("aten.{}.{}", name.substr(0, name.size() - 1), overload);
}

// PyTorch has no functional twin of fill_diagonal_.
void scatter_filled_diagonal(Node& node, GraphWriter& writer) {
  const Node::Input self = node.inputs[0];
  const TensorType& matrix = writer.type_of(self.argument.get_if<ValueName>()->name);
  if (matrix.sizes.size() != 2 || node.inputs.size() < 2 || input_or(node, "wrap", false)) {
    fail("{} is supported only on a matrix, and without wrap", describe_call(node));
  }
  const SymbolicSize& rows = matrix.sizes[0];
  const SymbolicSize& columns = matrix.sizes[1];
  SymbolicSize length{.value = std::min(rows.value, columns.value)};
  if (!rows.is_static() || !columns.is_static()) {
    length.expression = format("Min({}, {})", expression_of(rows), expression_of(columns));
  }
  const TensorType type{matrix.dtype, {length}, {{1}}};
  const std::string diagonal = writer.add("aten.diagonal.default", {self}, type, node.origin);
  const std::string filled = writer.add(
      "aten.fill.Scalar", {{"self", use_of(diagonal)}, {"value", node.inputs[1].argument}}, type,
      node.origin);
  node.op = "aten.diagonal_scatter.default";
  node.inputs = {self, {"src", use_of(filled)}};
}

}  // namespace

std::optional<size_t> written_input(const Node& node) {
  if (!node.op.starts_with("aten.") || node.inputs.empty()) return std::nullopt;
  const bool in_place = is_in_place(node.op);
  if (!in_place && node.inputs.back().name != "out") return std::nullopt;
  const size_t position = in_place ? 0 : node.inputs.size() - 1;
  // An operator on a list of tensors stays, to be reported with the others that have no rule.
  if (node.inputs[position].argument.get_if<ValueName>() == nullptr) return std::nullopt;
  return position;
}

void make_functional(Node& node, GraphWriter& writer) {
  if (!is_in_place(node.op)) node.inputs.pop_back();
  if (node.op == "aten.requires_grad_.default") {
    node.op = "aten.alias.default";
    node.inputs.resize(1);
  } else if (node.op == "aten.fill_diagonal_.default") {
    scatter_filled_diagonal(node, writer);
  } else {
    node.op = functional_op(node.op);
  }
  node.op_type = node.op.substr(node.op.find('.') + 1);
  if (traits_of(node.op).is(Family::Dropout) && !node.inputs.empty()) {
    node.inputs[0].name = "input";
  }
}

DType computed_dtype(const Node& node, const TensorType& stored, const Graph& graph) {
  if (traits_of(node.op).is(Family::Predicate)) return DType::Bool;
  constexpr std::string_view kTerms[] = {"self",    "other", "exponent", "tensor1",
                                         "tensor2", "min",   "max"};
  // PyTorch refuses to store a higher kind of number, so only a wider one of the same kind counts.
  DType dtype = stored.dtype;
  for (const Node::Input& input : node.inputs) {
    const auto* value = input.argument.get_if<ValueName>();
    const TensorType* type = value != nullptr ? graph.type_of(value->name) : nullptr;
    if (type == nullptr || std::ranges::count(kTerms, input.name) == 0) continue;
    if (type->sizes.empty() && !stored.sizes.empty()) continue;
    if (is_floating(type->dtype) == is_floating(dtype) && size_of(type->dtype) > size_of(dtype)) {
      dtype = type->dtype;
    }
  }
  return dtype;
}

}  // namespace etlens::compiler::functional
