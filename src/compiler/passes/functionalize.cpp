#include <algorithm>
#include <array>
#include <utility>

#include <etlens/compiler/nodes.h>
#include <etlens/compiler/passes/functionalize/aliases.h>
#include <etlens/compiler/passes/functionalize/functional_forms.h>
#include <etlens/compiler/passes/passes.h>
#include <etlens/core/error.h>

namespace etlens::compiler {
namespace functional {
namespace {

// Rewrites one graph or body in place.
class Functionalizer {
 public:
  explicit Functionalizer(Graph& graph) : graph_(graph), writer_(graph), aliases_(writer_) {
    std::vector<Node> nodes = std::exchange(graph.nodes, {});
    for (const std::string_view name : value_names(graph.inputs)) writer_.claim(name);
    for (const Node& node : nodes) {
      for (const std::string_view name : value_names(node.outputs)) writer_.claim(name);
    }
    for (Node& node : nodes) rewrite(std::move(node));
    for (Argument& output : graph.outputs) read(output);
  }

  bool changes_input(size_t index) const {
    const auto* input = graph_.inputs[index].get_if<ValueName>();
    return input != nullptr && aliases_.has_changed(input->name);
  }

  Argument last_value_of_input(size_t index) {
    Argument value = graph_.inputs[index];
    read(value);
    return value;
  }

 private:
  void read(Argument& argument) {
    edit_names(argument, [&](std::string& name) { name = aliases_.read(name); });
  }

  void rewrite(Node node) {
    const std::vector<Node::Input> tensors = node.inputs;  // By their names in the old graph.
    for (Node::Input& input : node.inputs) read(input.argument);
    const auto tensor_at = [&](size_t i) { return tensors[i].argument.get_if<ValueName>()->name; };

    if (node.op == "higher_order.cond") {
      rewrite_cond(std::move(node), tensors);
      return;
    }
    rewrite_loop_bodies(node);
    const std::optional<size_t> written = written_input(node);
    if (written) {
      make_functional(node, writer_);
      if (value_names(node.outputs).empty()) {
        node.outputs = {new_value("written", writer_.type_of(tensor_at(*written)))};
      }
    }
    // What is in place and yet a view, such as t_, changes no elements.
    if (const std::optional<ViewKind> kind = view_kind_of(node, graph_)) {
      aliases_.add_views(node, *kind, tensor_at(0));
    } else if (written) {
      append_write(std::move(node), tensor_at(*written));
      return;
    }
    graph_.nodes.push_back(std::move(node));
  }

  Argument new_value(std::string_view stem, const TensorType& type) {
    const std::string name = writer_.claim(stem);
    graph_.tensor_types[name] = type;
    return use_of(name);
  }

  void append_write(Node node, const std::string& target) {
    const std::string result(value_names(node.outputs).front());
    const Origin origin = node.origin;
    const TensorType stored = writer_.type_of(result);
    graph_.tensor_types[result].dtype = computed_dtype(node, stored, graph_);
    graph_.nodes.push_back(std::move(node));
    aliases_.write(target, writer_.cast(result, stored.dtype, origin), origin);
    aliases_.add_name(result, target);
  }

  // An operand that either branch changes becomes one more result of both.
  void rewrite_cond(Node node, const std::vector<Node::Input>& tensors) {
    const std::vector<const Graph*> bodies = node.bodies();
    const auto* operands =
        tensors.size() == 4 ? tensors[3].argument.get_if<Argument::List>() : nullptr;
    require(bodies.size() == 2 && operands != nullptr &&
                bodies[0]->inputs.size() == operands->size() &&
                bodies[1]->inputs.size() == operands->size(),
            "a cond should have two branches, each with an input for every operand");
    std::array<Graph, 2> branches = {*bodies[0], *bodies[1]};
    Functionalizer if_true(branches[0]);
    Functionalizer if_false(branches[1]);

    std::vector<std::pair<std::string, std::string>> writes;
    for (size_t i = 0; i < operands->size(); ++i) {
      const auto* operand = (*operands)[i].get_if<ValueName>();
      if (operand == nullptr || !(if_true.changes_input(i) || if_false.changes_input(i))) continue;
      branches[0].outputs.push_back(if_true.last_value_of_input(i));
      branches[1].outputs.push_back(if_false.last_value_of_input(i));
      node.outputs.push_back(new_value(operand->name, writer_.type_of(operand->name)));
      writes.emplace_back(operand->name, node.outputs.back().get_if<ValueName>()->name);
    }
    node.inputs[1].argument = {std::make_shared<const Graph>(std::move(branches[0]))};
    node.inputs[2].argument = {std::make_shared<const Graph>(std::move(branches[1]))};
    const Origin origin = node.origin;
    graph_.nodes.push_back(std::move(node));
    for (const auto& [target, value] : writes) aliases_.write(target, value, origin);
  }

  static void rewrite_loop_bodies(Node& node) {
    edit_bodies(node, [&](Graph& body) {
      const Functionalizer inner(body);
      for (size_t i = 0; i < body.inputs.size(); ++i) {
        if (!inner.changes_input(i)) continue;
        throw Error(format("the body of {} changes its input '{}' in place", describe_call(node),
                           body.inputs[i].get_if<ValueName>()->name),
                    "Change a clone, and carry it from one iteration to the next");
      }
    });
  }

  Graph& graph_;
  GraphWriter writer_;
  Aliases aliases_;
};

void refuse_custom_mutation(const Node& node) {
  if (!node.op.starts_with("higher_order.auto_functionalized") || node.inputs.empty()) return;
  const auto* op = node.inputs[0].argument.get_if<std::string>();
  throw Error(format("{} calls the custom operator {}, which changes its arguments",
                     describe_call(node), op != nullptr ? *op : node.name),
              "Write that step with ATen operators");
}

}  // namespace
}  // namespace functional

void functionalize(Model& model) {
  ExportedGraph& exported = model.exported;
  Graph& graph = exported.graph;
  bool writes = false;
  graph.for_each_node([&](const Node& node, const Graph&) {
    functional::refuse_custom_mutation(node);
    writes |= functional::written_input(node).has_value();
  });
  if (!writes) return;

  functional::Functionalizer functionalizer(graph);
  Argument::List values;
  std::vector<PortRole> roles;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    if (!functionalizer.changes_input(i)) continue;
    values.push_back(functionalizer.last_value_of_input(i));
    PortRole& role = exported.input_roles[i];
    if (role.kind == PortRole::Kind::User) {
      roles.push_back({PortRole::Kind::InputMutation, graph.inputs[i].get_if<ValueName>()->name});
    } else {
      role.kind = PortRole::Kind::Buffer;  // A parameter or a constant that changes is state too.
      roles.push_back({PortRole::Kind::BufferMutation, role.target});
    }
  }
  graph.outputs.insert(graph.outputs.begin(), values.begin(), values.end());
  exported.output_roles.insert(exported.output_roles.begin(), roles.begin(), roles.end());
}

}  // namespace etlens::compiler
