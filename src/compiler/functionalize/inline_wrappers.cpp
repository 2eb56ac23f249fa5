#include <algorithm>

#include <etlens/compiler/functionalize/functionalize.h>
#include <etlens/compiler/functionalize/graph_writer.h>
#include <etlens/compiler/nodes.h>
#include <etlens/core/error.h>
#include <etlens/core/name_map.h>

namespace etlens::compiler {
namespace functional {
namespace {

constexpr std::string_view kGradWrapper = "higher_order.wrap_with_set_grad_enabled";
constexpr std::string_view kAutocastWrapper = "higher_order.wrap_with_autocast";

// The dtype to which an enabled autocast narrows.
using Autocast = std::optional<DType>;

bool is_wrapper(const Node& node) { return node.op == kGradWrapper || node.op == kAutocastWrapper; }

// The wrapper's arguments start with the device, the dtype, and whether it is enabled.
Autocast autocast_inside(const Node& wrapper, Autocast outside) {
  if (wrapper.op != kAutocastWrapper) return outside;
  require(wrapper.inputs.size() > 3, "{} has too few arguments", wrapper.op);
  const auto* device = wrapper.inputs[0].argument.get_if<std::string>();
  const auto* dtype = wrapper.inputs[1].argument.get_if<DType>();
  const auto* enabled = wrapper.inputs[2].argument.get_if<bool>();
  if (enabled != nullptr && !*enabled) return std::nullopt;
  if (dtype != nullptr) return *dtype;
  return device != nullptr && *device == "cpu" ? DType::BFloat16 : DType::Float16;
}

// Whether an operator's result may differ in dtype from an operand without autocast's help.
bool mixes_dtypes(const Node& node) {
  const std::string_view name = OpName(node.op).base;
  return !node.op.starts_with("aten.") || is_in_place(node.op) || name.ends_with("_norm") ||
         name.ends_with("_as") || name == "to" || name == "copy" ||
         input_or(node, "dtype", DType::Bool) != DType::Bool;
}

// Builds one graph anew, with the nodes of its wrappers in their place.
class WrapperInliner {
 public:
  static Graph inlined(const Graph& source, Autocast autocast) {
    Graph result{.inputs = source.inputs};
    WrapperInliner inliner(result);
    Renames renames;
    for (Argument& input : result.inputs) inliner.define(input, source, renames);
    require(renames.size() == value_names(source.inputs).size(), "two inputs have the same name");
    result.outputs = inliner.append(source, std::move(renames), autocast);
    return result;
  }

 private:
  using Renames = NameMap<Argument>;

  explicit WrapperInliner(Graph& graph) : writer_(graph) {}

  static void rename(Argument& argument, const Renames& renames) {
    if (auto* list = std::get_if<Argument::List>(&argument.content)) {
      for (Argument& item : *list) rename(item, renames);
    } else if (const auto* value = argument.get_if<ValueName>()) {
      const auto found = renames.find(value->name);
      require(found != renames.end(), "its graph uses '{}' before defining it", value->name);
      argument = found->second;
    }
  }

  void define(Argument& definition, const Graph& source, Renames& renames) {
    edit_names(definition, [&](std::string& name) {
      const std::string unique = writer_.claim(name);
      if (const TensorType* type = source.type_of(name)) {
        writer_.graph().tensor_types[unique] = *type;
      } else if (source.scalar_types.contains(name)) {
        writer_.graph().scalar_types[unique] = source.scalar_types.at(name);
      }
      renames[name] = use_of(unique);
      name = unique;
    });
  }

  // Returns the outputs of `source`, by their new names.
  Argument::List append(const Graph& source, Renames renames, Autocast autocast) {
    for (Node node : source.nodes) {
      for (Node::Input& input : node.inputs) rename(input.argument, renames);
      if (is_wrapper(node)) {
        append_wrapped(node, renames, autocast_inside(node, autocast));
        continue;
      }
      edit_bodies(node, [&](Graph& body) { body = inlined(body, autocast); });
      for (Argument& output : node.outputs) define(output, source, renames);
      if (const auto own = renames.find(node.name); own != renames.end()) {
        if (const auto* value = own->second.get_if<ValueName>()) node.name = value->name;
      }
      if (autocast) cast_operands(node, *autocast);
      writer_.graph().nodes.push_back(std::move(node));
    }
    Argument::List outputs = source.outputs;
    for (Argument& output : outputs) rename(output, renames);
    return outputs;
  }

  void append_wrapped(const Node& wrapper, Renames& outer, Autocast autocast) {
    require(wrapper.bodies().size() == 1, "{} should have one body", wrapper.op);
    const Graph& body = *wrapper.bodies().front();
    require(body.inputs.size() < wrapper.inputs.size(), "{} has too few operands", wrapper.op);
    const size_t first_operand = wrapper.inputs.size() - body.inputs.size();
    Renames inner;
    for (size_t i = 0; i < body.inputs.size(); ++i) {
      if (const auto* input = body.inputs[i].get_if<ValueName>()) {
        inner[input->name] = wrapper.inputs[first_operand + i].argument;
      }
    }
    const Argument::List results = append(body, std::move(inner), autocast);
    // One list of results and several results are the same thing.
    const auto* list =
        wrapper.outputs.size() == 1 ? wrapper.outputs[0].get_if<Argument::List>() : nullptr;
    const Argument::List& outputs = list != nullptr ? *list : wrapper.outputs;
    for (size_t i = 0; i < std::min(outputs.size(), results.size()); ++i) {
      if (const auto* output = outputs[i].get_if<ValueName>()) outer[output->name] = results[i];
    }
  }

  // The graph does not record autocast's casts, but the dtype of the result gives them away.
  void cast_operands(Node& node, DType narrow) {
    const auto results = value_names(node.outputs);
    const TensorType* result = results.empty() ? nullptr : writer_.graph().type_of(results[0]);
    if (result == nullptr || mixes_dtypes(node)) return;
    if (result->dtype != narrow && result->dtype != DType::Float32) return;
    for (Node::Input& input : node.inputs) {
      edit_names(input.argument, [&](std::string& name) {
        const TensorType* type = writer_.graph().type_of(name);
        if (type == nullptr || !is_floating(type->dtype) || type->dtype == DType::Float64) return;
        // A tensor without dimensions takes no part in promotion, and keeps its precision.
        if (!type->sizes.empty()) name = writer_.cast(name, result->dtype, node.origin);
      });
    }
  }

  GraphWriter writer_;
};

// A token goes through each call that has an effect, such as raising an error, to keep them in
// order. So does the order of the nodes.
void drop_effect_tokens(ExportedGraph& exported) {
  NameSet tokens;
  for (Node& node : exported.graph.nodes) {
    if (node.op != "higher_order.with_effects") continue;
    require(node.inputs.size() >= 2 && !node.outputs.empty(), "{} lacks its token", node.op);
    tokens.insert(name_in(node.inputs[0].argument));
    tokens.insert(name_in(node.outputs[0]));
    node.op = node.op_type = wrapped_operator(node.inputs[1].argument);
    node.inputs.erase(node.inputs.begin(), node.inputs.begin() + 2);
    node.outputs.erase(node.outputs.begin());
  }
  const auto drop_from = [&](Argument::List& ports, std::vector<PortRole>& roles) {
    for (auto i = std::ssize(ports); i-- > 0;) {
      const auto* port = ports[i].get_if<ValueName>();
      if (port == nullptr || !tokens.contains(port->name)) continue;
      ports.erase(ports.begin() + i);
      roles.erase(roles.begin() + i);
    }
  };
  drop_from(exported.graph.inputs, exported.input_roles);
  drop_from(exported.graph.outputs, exported.output_roles);
}

}  // namespace
}  // namespace functional

void inline_wrappers(Model& model) {
  functional::drop_effect_tokens(model.exported);
  Graph& graph = model.exported.graph;
  bool wraps = false;
  graph.for_each_node(
      [&](const Node& node, const Graph&) { wraps |= functional::is_wrapper(node); });
  if (wraps) graph = functional::WrapperInliner::inlined(graph, std::nullopt);
}

}  // namespace etlens::compiler
