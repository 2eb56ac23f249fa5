#include <set>

#include <etlens/formats/graph_json/argument_writer.h>
#include <etlens/formats/graph_json/edge_dialect.h>
#include <etlens/formats/graph_json/graph_writer.h>
#include <etlens/formats/graph_json/type_writer.h>
#include <etlens/formats/json.h>
#include <etlens/formats/tree_spec_text.h>

namespace etlens {
namespace {

std::string metadata_json(const Origin& origin, const std::string* guard_rule) {
  const std::string modules = join(origin.modules, ";", [](const ModuleFrame& frame) {
    return format("{},{},{}", frame.key, frame.path, frame.type);
  });
  return format(
      R"({{"debug_handle":"{}","stack_trace":{},"nn_module_stack":{},"source_node":{}{}}})",
      origin.debug_handle, json_string(origin.stack_trace), json_string(modules),
      json_string(origin.source_node),
      guard_rule != nullptr ? R"(,"guard_rule":)" + json_string(*guard_rule) : "");
}

class GraphWriter {
 public:
  explicit GraphWriter(const ExportedGraph& exported)
      : exported_(exported),
        top_(exported.graph),
        arguments_(top_),
        types_(exported.symbol_ranges) {}

  std::string root() {
    const std::string graph = graph_json(top_);
    return format(R"({{"graph_module":{{"graph":{},"signature":{},"module_call_graph":[{}]}},)"
                  R"("opset_version":{{"aten":10}},"range_constraints":{},)"
                  R"("schema_version":{{"major":5,"minor":4}},"dialect":"EDGE","verifiers":[]}})",
                  graph, signature_json(), call_json(), types_.ranges());
  }

 private:
  std::string graph_json(const Graph& graph) {
    const std::string types = types_json(graph);
    const std::string nodes =
        array_json(graph.nodes, [&](const Node& node) { return node_json(node); });
    return format(R"({{"inputs":{},"outputs":{},"nodes":{},{}}})",
                  arguments_.arguments(graph.inputs), arguments_.arguments(graph.outputs), nodes,
                  types);
  }

  // Of every value that the graph names, wherever that is made.
  std::string types_json(const Graph& graph) {
    std::set<std::string_view> seen;
    std::vector<std::string> tensors;
    std::vector<std::string> numbers;
    std::vector<std::string> flags;
    const auto add = [&](std::span<const Argument> arguments) {
      for (const std::string_view name : value_names(arguments)) {
        if (!seen.insert(name).second) continue;
        if (const TensorType* type = top_.type_of(name)) {
          tensors.push_back(format("{}:{}", arguments_.value_name(name), types_.tensor(*type)));
          continue;
        }
        const ScalarType& type = arguments_.scalar_type(std::string(name));
        (type.kind == ScalarType::Kind::Bool ? flags : numbers)
            .push_back(format("{}:{}", arguments_.value_name(name), types_.scalar(type)));
      }
    };
    add(graph.inputs);
    for (const Node& node : graph.nodes) {
      for (const Node::Input& input : node.inputs) add({&input.argument, 1});
      add(node.outputs);
    }
    add(graph.outputs);
    return format(R"("tensor_values":{{{}}},"sym_int_values":{{{}}},"sym_bool_values":{{{}}})",
                  join(tensors, ","), join(numbers, ","), join(flags, ","));
  }

  std::string node_json(const Node& node) {
    const TensorType* result =
        node.outputs.empty() ? nullptr : arguments_.tensor_type(node.outputs[0]);
    const bool is_edge_op = result != nullptr && node.bodies().empty();
    std::vector<std::string> inputs;
    const auto add_input = [&](std::string_view name, const std::string& argument) {
      inputs.push_back(format(R"({{"name":{},"arg":{}}})", json_string(name), argument));
    };
    // PyTorch's sym_ite takes no string, so a guard's rule goes into the metadata.
    const std::string* guard_rule = nullptr;
    for (Node::Input input : node.inputs) {
      const bool is_rule =
          base_name_of_op(node.op) == "sym_ite" && input.argument.get_if<std::string>() != nullptr;
      if (is_rule) {
        guard_rule = node.inputs.back().argument.get_if<std::string>();
        input.argument = {int64_t{0}};
      }
      add_input(input.name, input_json(input));
    }
    if (is_edge_op && lacks_dtype_argument(node)) add_input("dtype", dtype_json(result->dtype));
    const std::string outputs = returns_a_list(node) ? format("[{}]", arguments_.list(node.outputs))
                                                     : arguments_.arguments(node.outputs);
    return format(R"({{"name":{},"target":{},"inputs":[{}],"outputs":{},"metadata":{}}})",
                  json_string(node.name), json_string(python_target(node, is_edge_op)),
                  join(inputs, ","), outputs, metadata_json(node.origin, guard_rule));
  }

  std::string input_json(const Node::Input& input) {
    const auto* body = input.argument.get_if<Argument::Body>();
    if (body == nullptr) return arguments_.input(input);
    const int number = body_count_++;
    return choice_json("as_graph",
                       format(R"({{"name":"body_{}","graph":{}}})", number, graph_json(**body)));
  }

  // A signature tells only tensors from numbers: upstream's reader takes no symbolic bool there.
  std::string user_port_json(const Argument& port) const {
    const auto* value = port.get_if<ValueName>();
    if (value == nullptr || arguments_.tensor_type(port) != nullptr) {
      return arguments_.argument(port);
    }
    return choice_json("as_sym_int", arguments_.number_name(*value));
  }

  std::string port_json(const Argument& port, const PortRole& role,
                        std::string_view user_kind) const {
    const auto spec = [&](std::string_view kind, std::string_view key, std::string_view more = "") {
      return choice_json(kind, format(R"({{"arg":{},"{}":{}{}}})", arguments_.tensor_name(port),
                                      key, json_string(role.target), more));
    };
    switch (role.kind) {
      case PortRole::Kind::Parameter:
        return spec("parameter", "parameter_name");
      case PortRole::Kind::Buffer:
        return spec("buffer", "buffer_name", R"(,"persistent":true)");
      case PortRole::Kind::Constant:
        return spec("tensor_constant", "tensor_constant_name");
      case PortRole::Kind::BufferMutation:
        return spec("buffer_mutation", "buffer_name");
      case PortRole::Kind::InputMutation:
        return spec("user_input_mutation", "user_input_name");
      case PortRole::Kind::Gradient:
        return spec("gradient_to_parameter", "parameter_name");
      case PortRole::Kind::TrainedParameter:
        return choice_json("token", choice_json("arg", arguments_.tensor_name(port)));
      default:
        return choice_json(user_kind, choice_json("arg", user_port_json(port)));
    }
  }

  std::string signature_json() const {
    std::vector<std::string> inputs;
    for (size_t i = 0; i < top_.inputs.size(); ++i) {
      const Argument& input = top_.inputs[i];
      inputs.push_back(
          input.get_if<ValueName>() != nullptr
              ? port_json(input, exported_.input_roles[i], "user_input")
              : choice_json("constant_input", format(R"({{"name":"constant_input_{}","value":{}}})",
                                                     i, arguments_.argument(input))));
    }
    std::vector<std::string> outputs;
    for (size_t i = 0; i < top_.outputs.size(); ++i) {
      outputs.push_back(port_json(top_.outputs[i], exported_.output_roles[i], "user_output"));
    }
    return format(R"({{"input_specs":[{}],"output_specs":[{}]}})", join(inputs, ","),
                  join(outputs, ","));
  }

  std::string call_json() const {
    if (!exported_.input_tree || !exported_.output_tree) return R"({"fqn":""})";
    return format(
        R"({{"fqn":"","signature":{{"inputs":[],"outputs":[],"in_spec":{},"out_spec":{}}}}})",
        json_string(tree_spec_json(*exported_.input_tree)),
        json_string(tree_spec_json(*exported_.output_tree)));
  }

  const ExportedGraph& exported_;
  const Graph& top_;
  ArgumentWriter arguments_;
  TypeWriter types_;
  int body_count_ = 0;
};

}  // namespace

std::string edge_graph_json(ExportedGraph exported) {
  name_literal_outputs(exported.graph);
  return GraphWriter(exported).root();
}

}  // namespace etlens
