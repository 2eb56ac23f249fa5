// Builds models by hand, and prints them, for the tests of the compiler's passes:
//
//     GraphBuilder g;
//     g.input("x", f32({2, 3}));
//     g.node("y", f32({2, 3}), "aten.add.Tensor", {{"self", "x"}, {"other", 1}});
//     EXPECT_EQ(text_of(g.model({"y"})), "y = aten.add.Tensor(x, 1)\nreturn y\n");
#pragma once

#include <string>
#include <utility>
#include <vector>

#include <etlens/core/overloaded.h>
#include <etlens/core/text.h>
#include <etlens/graph/model.h>

namespace etlens {

/// A contiguous type.
inline TensorType typed(DType dtype, const std::vector<int64_t>& sizes) {
  TensorType type{dtype};
  int64_t stride = 1;
  for (auto size = sizes.rbegin(); size != sizes.rend(); stride *= *size++) {
    type.sizes.insert(type.sizes.begin(), {*size});
    type.strides.insert(type.strides.begin(), {stride});
  }
  return type;
}

inline TensorType f32(const std::vector<int64_t>& sizes) { return typed(DType::Float32, sizes); }
inline TensorType i64(const std::vector<int64_t>& sizes) { return typed(DType::Int64, sizes); }

/// An argument in few words. A C string names a value, and a std::string is text.
struct Arg : Argument {
  Arg() = default;
  Arg(const char* name) : Argument{ValueName{name}} {}
  Arg(int number) : Argument{int64_t{number}} {}
  template <class T, class = decltype(Argument{std::declval<T>()})>
  Arg(T literal) : Argument{std::move(literal)} {}
};

inline Arg list_of(const std::vector<Arg>& items) {
  return Argument::List(items.begin(), items.end());
}

class GraphBuilder {
 public:
  using Inputs = std::vector<std::pair<std::string, Arg>>;
  using Results = std::vector<std::pair<std::string, TensorType>>;

  void input(const std::string& name, const TensorType& type, const PortRole& role = {}) {
    graph().inputs.push_back({ValueName{name}});
    graph().tensor_types[name] = type;
    model_.exported.input_roles.push_back(role);
  }

  /// An input whose target is its own name.
  void weight(const std::string& name, const Tensor& tensor,
              PortRole::Kind kind = PortRole::Kind::Constant) {
    input(name, typed(tensor.dtype, {tensor.sizes.begin(), tensor.sizes.end()}), {kind, name});
    model_.weights.insert_or_assign(name, tensor);
  }

  Node& node(const std::string& name, const TensorType& type, const std::string& op,
             const Inputs& inputs) {
    return node({{name, type}}, op, inputs);
  }

  Node& node(const Results& results, const std::string& op, const Inputs& inputs) {
    Node node{.name = results.empty() ? op : results.front().first, .op = op};
    for (const auto& [name, argument] : inputs) node.inputs.push_back({name, argument});
    for (const auto& [name, type] : results) {
      node.outputs.push_back({ValueName{name}});
      graph().tensor_types[name] = type;
    }
    return graph().nodes.emplace_back(std::move(node));
  }

  Graph& graph() { return model_.exported.graph; }

  Model model(const std::vector<Arg>& outputs) const {
    Model model = model_;
    model.exported.graph.outputs.assign(outputs.begin(), outputs.end());
    model.exported.output_roles.resize(outputs.size());
    return model;
  }

  Arg body(const std::vector<Arg>& outputs) const {
    return std::make_shared<const Graph>(model(outputs).exported.graph);
  }

 private:
  Model model_;
};

inline std::string text_of(const Graph& graph, std::string_view line_end = "\n");

inline std::string text_of(const Argument& argument) {
  const auto each = [](const Argument::List& list) {
    return join(list, ", ", [](const Argument& item) { return text_of(item); });
  };
  return match(
      argument.content, [](None) { return std::string("None"); },
      [](DType dtype) { return std::string(short_name_of(dtype)); },
      [](const ValueName& value) { return value.name; },
      [&](const Argument::List& list) { return "[" + each(list) + "]"; },
      [&](const Argument::Body& body) {
        return "{" + each(body->inputs) + ": " + text_of(*body, "; ") + "}";
      },
      [](const auto& literal) { return format("{}", literal); });
}

/// A line for each node, and one for the outputs. A body reads "{x: y = op(x); return y; }".
inline std::string text_of(const Graph& graph, std::string_view line_end) {
  const auto plain = [](const Argument& argument) { return text_of(argument); };
  std::string text;
  for (const Node& node : graph.nodes) {
    if (!node.outputs.empty()) text += join(node.outputs, ", ", plain) + " = ";
    const std::string inputs =
        join(node.inputs, ", ", [](const Node::Input& input) { return text_of(input.argument); });
    text += format("{}({}){}", node.op, inputs, line_end);
  }
  return text + format("return {}{}", join(graph.outputs, ", ", plain), line_end);
}

inline std::string text_of(const Model& model) { return text_of(model.exported.graph); }

}  // namespace etlens
