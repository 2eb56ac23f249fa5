#include <algorithm>
#include <array>
#include <utility>

#include <etlens/compiler/functionalize/aliases.h>
#include <etlens/compiler/functionalize/copies_at_size_one.h>
#include <etlens/compiler/functionalize/functional_forms.h>
#include <etlens/compiler/functionalize/functionalize.h>
#include <etlens/compiler/functionalize/shared_storage.h>
#include <etlens/compiler/nodes.h>
#include <etlens/core/error.h>

namespace etlens::compiler {
namespace functional {
namespace {

// Rewrites one graph or body in place.
class Functionalizer {
 public:
  explicit Functionalizer(Graph& graph) : graph_(graph), writer_(graph), aliases_(writer_) {
    std::vector<Node> nodes = std::exchange(graph.nodes, {});
    writer_.claim_all(nodes);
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

  /// Under these, each reshape is a copy wherever a write depends on that.
  std::vector<std::string> guards() const {
    std::vector<std::string> all;
    for (const Node* copy : aliases_.decisive_copies()) {
      std::ranges::move(guards_of_copy(*copy, graph_), std::back_inserter(all));
    }
    return all;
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
    if (!written && rearranges_operands(node, graph_)) {
      add_rearranged_views(node, tensors);
      graph_.nodes.push_back(std::move(node));
      return;
    }
    // What is in place and yet a view, such as t_, changes no elements.
    if (const std::optional<ViewKind> kind = view_kind_of(node, graph_)) {
      aliases_.add_views(node, *kind, tensor_at(0));
    } else if (written) {
      append_write(std::move(node), tensor_at(*written));
      return;
    } else if (may_alias_at_size_one(node, graph_)) {
      aliases_.add_doubtful_copy(node, tensor_at(0));
    }
    graph_.nodes.push_back(std::move(node));
  }

  // No operator undoes these views. So the same call on the positions of the elements tells where
  // each element of a result lies.
  void add_rearranged_views(const Node& node, const std::vector<Node::Input>& tensors) {
    const size_t index = node.op == "aten.einsum.default" ? 1 : 0;
    const std::vector<std::string_view> bases = value_names({&tensors.at(index).argument, 1});
    const auto as_positions = [&](std::string_view name) {
      TensorType type = writer_.type_of(std::string(name));
      type.dtype = DType::Int64;
      return type;
    };
    Node twin = node;
    edit_names(twin.inputs[index].argument, [&](std::string& name) {
      name = writer_.add("etlens.element_positions.default", {{"self", use_of(name)}},
                         as_positions(name), node.origin);
    });
    for (Argument& output : twin.outputs) {
      edit_names(output, [&](std::string& name) {
        name = name_in(new_value("positions", as_positions(name)));
      });
    }
    const std::vector<std::string_view> results = value_names(node.outputs);
    const std::vector<std::string_view> positions = value_names(twin.outputs);
    for (size_t i = 0; i < results.size(); ++i) {
      const std::string base(bases.at(i));
      const std::string result(results[i]);
      const Node take{
          .op = "aten.take.default",
          .op_type = node.op,
          .inputs = {{"self", use_of(base)}, {"index", use_of(std::string(positions[i]))}},
          .outputs = {use_of(result)},
          .origin = node.origin};
      const bool repeats =
          may_repeat_elements(node, writer_.type_of(base), writer_.type_of(result));
      aliases_.add_views(take, repeats ? ViewKind::Irreversible : ViewKind::Take, base);
    }
    twin.name = positions.front();
    graph_.nodes.push_back(std::move(twin));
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

void remove_writes(ExportedGraph& exported) {
  Graph& graph = exported.graph;
  Functionalizer functionalizer(graph);
  Argument::List values;
  std::vector<PortRole> roles;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    PortRole& role = exported.input_roles[i];
    const bool is_changed = functionalizer.changes_input(i);
    if (!is_changed && role.kind == PortRole::Kind::User) continue;
    // This counts as a read even if nothing changed it, since the next call reads a buffer.
    Argument last_value = functionalizer.last_value_of_input(i);
    if (!is_changed) continue;
    values.push_back(std::move(last_value));
    if (role.kind == PortRole::Kind::User) {
      roles.push_back({PortRole::Kind::InputMutation, graph.inputs[i].get_if<ValueName>()->name});
    } else {
      role.kind = PortRole::Kind::Buffer;  // A parameter or a constant that changes is state too.
      roles.push_back({PortRole::Kind::BufferMutation, role.target});
    }
  }
  std::ranges::move(functionalizer.guards(), std::back_inserter(exported.guards));
  graph.outputs.insert(graph.outputs.begin(), values.begin(), values.end());
  exported.output_roles.insert(exported.output_roles.begin(), roles.begin(), roles.end());
}

// These are the weights that merge_aliased_buffers has left apart.
void refuse_writes_to_shared_weights(const Model& model) {
  const std::set<std::string_view> changed = model.exported.changed_buffers();
  if (changed.empty()) return;
  std::set<std::string_view> read;
  for (const Node& node : model.exported.graph.nodes) {
    for (const std::string_view name : operand_names(node)) read.insert(name);
  }
  for (std::vector<size_t> group : overlapping_weights(model)) {
    const auto target = [&](size_t i) { return model.exported.input_roles[i].target; };
    const auto is_changed = [&](size_t i) { return changed.contains(target(i)); };
    std::erase_if(group, [&](size_t i) {
      return !is_changed(i) && !read.contains(name_in(model.exported.graph.inputs[i]));
    });
    if (group.size() < 2 || std::ranges::none_of(group, is_changed)) continue;
    throw Error(format("it changes one of the weights {}, which share their storage",
                       join(group, ", ", target)),
                "Register one buffer, and take the views of it in forward");
  }
}

}  // namespace
}  // namespace functional

void functionalize(Model& model) {
  functional::merge_aliased_buffers(model);
  bool writes = false;
  model.exported.graph.for_each_node([&](const Node& node, const Graph&) {
    functional::refuse_custom_mutation(node);
    writes |= functional::written_input(node).has_value();
  });
  if (writes) functional::remove_writes(model.exported);
  functional::refuse_writes_to_shared_weights(model);
}

}  // namespace etlens::compiler
