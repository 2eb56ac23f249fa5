#include <set>
#include <string>

#include <etlens/core/text.h>
#include <etlens/formats/graph_json/argument_writer.h>
#include <etlens/formats/graph_json/graph_json.h>
#include <etlens/formats/graph_json/type_writer.h>
#include <etlens/formats/tree_spec_text.h>
#include <etlens/graph/graph.h>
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

// The Python object that the node calls. An edge operator gives a tensor, and has no bodies.
std::string python_target(const Node& node, bool is_edge_op) {
  return python_function_of(node.op).value_or(
      (is_edge_op ? "executorch.exir.dialects.edge.ops." : "torch.ops.") + node.op);
}

// Whether the node leaves out a dtype that its `out` variant takes from its result.
bool lacks_dtype_argument(const Node& node) {
  const Operator* op = OperatorTable::built_in().resolve(node.op);
  return op != nullptr && op->traits.is(Family::Factory, Family::Cast) &&
         node.find_input("dtype") == nullptr;
}

// Upstream's Inspector fails on an output that no node makes, so each literal number gets a node.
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

void write_metadata(JsonWriter& json, const Origin& origin, const std::string* guard_rule) {
  json.field("debug_handle", std::to_string(origin.debug_handle));
  json.field("stack_trace", origin.stack_trace);
  json.field("nn_module_stack", join(origin.modules, ";", [](const ModuleFrame& frame) {
               return format("{},{},{}", frame.key, frame.path, frame.type);
             }));
  json.field("source_node", origin.source_node);
  if (!origin.undelegated_reason.empty()) {
    json.field("undelegated_reason", origin.undelegated_reason);
  }
  if (origin.is_rescaled) json.field("is_rescaled", true);
  if (guard_rule != nullptr) json.field("guard_rule", *guard_rule);
}

class GraphWriter {
 public:
  GraphWriter(JsonWriter& json, const ExportedGraph& exported)
      : json_(json),
        exported_(exported),
        top_(exported.graph),
        arguments_(json, top_),
        types_(json, exported.symbol_ranges) {}

  void write() {
    json_.object([&] {
      json_.key("graph_module").object([&] {
        json_.key("graph").object([&] { write_graph(top_); });
        json_.key("signature").object([&] { write_signature(); });
        json_.key("module_call_graph").array([&] { json_.object([&] { write_call(); }); });
      });
      json_.key("opset_version").object("aten", 10);
      json_.field("range_constraints", [&] { types_.ranges(); });
      json_.key("schema_version").object([&] {
        json_.field("major", 5);
        json_.field("minor", 4);
      });
      json_.field("dialect", "EDGE");
      json_.key("verifiers").array([] {});
    });
  }

 private:
  void write_graph(const Graph& graph) {
    json_.field("inputs", [&] { arguments_.arguments(graph.inputs); });
    json_.field("outputs", [&] { arguments_.arguments(graph.outputs); });
    write_types(graph);
    json_.objects("nodes", graph.nodes, [&](const Node& node) { write_node(node); });
  }

  // Of every value that the graph names, wherever that is made.
  void write_types(const Graph& graph) {
    std::set<std::string_view> seen;
    using Scalars = std::vector<std::pair<std::string, SymbolicSize>>;
    Scalars numbers;
    Scalars flags;
    const auto add = [&](std::span<const Argument> arguments) {
      for (const std::string_view name : value_names(arguments)) {
        if (!seen.insert(name).second) continue;
        if (const TensorType* type = top_.type_of(name)) {
          json_.field(arguments_.value_name(name), [&] { types_.tensor(*type); });
          continue;
        }
        const ScalarType& type = arguments_.scalar_type(std::string(name));
        (type.kind == ScalarType::Kind::Bool ? flags : numbers)
            .emplace_back(arguments_.value_name(name), types_.size_for(type));
      }
    };
    json_.key("tensor_values").object([&] {
      add(graph.inputs);
      for (const Node& node : graph.nodes) {
        for (const Node::Input& input : node.inputs) add({&input.argument, 1});
        add(node.outputs);
      }
      add(graph.outputs);
    });
    const auto write = [&](const Scalars& scalars) {
      for (const auto& each : scalars) json_.field(each.first, [&] { types_.size(each.second); });
    };
    json_.key("sym_int_values").object([&] { write(numbers); });
    json_.key("sym_bool_values").object([&] { write(flags); });
  }

  void write_node(const Node& node) {
    const TensorType* result =
        node.outputs.empty() ? nullptr : arguments_.tensor_type(node.outputs[0]);
    const bool is_edge_op = result != nullptr && node.bodies().empty();
    const auto add_input = [&](std::string_view name, const auto& write_argument) {
      json_.object([&] {
        json_.field("name", name);
        json_.field("arg", write_argument);
      });
    };
    json_.field("name", node.name);
    json_.field("target", python_target(node, is_edge_op));
    // PyTorch's sym_ite takes no string, so a guard's rule goes into the metadata.
    const std::string* guard_rule = nullptr;
    json_.key("inputs").array([&] {
      for (const Node::Input& input : node.inputs) {
        const auto* text = input.argument.get_if<std::string>();
        const bool is_rule = text != nullptr && OpName(node.op).base == "sym_ite";
        if (is_rule) guard_rule = text;
        add_input(input.name, [&] { is_rule ? json_.object("as_int", 0) : write_input(input); });
      }
      if (is_edge_op && lacks_dtype_argument(node)) {
        add_input("dtype", [&] { arguments_.dtype(result->dtype); });
      }
    });
    json_.key("outputs");
    returns_a_list(node) ? json_.array([&] { arguments_.list(node.outputs); })
                         : arguments_.arguments(node.outputs);
    json_.key("metadata").object([&] { write_metadata(json_, node.origin, guard_rule); });
  }

  void write_input(const Node::Input& input) {
    const auto* body = input.argument.get_if<Argument::Body>();
    if (body == nullptr) return arguments_.input(input);
    write_choice("as_graph", [&] {
      json_.field("name", format("body_{}", body_count_++));
      json_.key("graph").object([&] { write_graph(**body); });
    });
  }

  // One member of a union, which is an object.
  void write_choice(std::string_view kind, const std::invocable auto& write_members) {
    json_.object(kind, [&] { json_.object(write_members); });
  }

  // A signature tells only tensors from numbers: upstream's reader takes no symbolic bool there.
  void write_user_port(const Argument& port) {
    const auto* value = port.get_if<ValueName>();
    if (value == nullptr || arguments_.tensor_type(port) != nullptr) {
      return arguments_.argument(port);
    }
    json_.object("as_sym_int", [&] { arguments_.number_name(*value); });
  }

  void write_port(const Argument& port, const PortRole& role, std::string_view user_kind) {
    const auto spec = [&](std::string_view kind, std::string_view target_key) {
      write_choice(kind, [&] {
        json_.field("arg", [&] { arguments_.tensor_name(port); });
        if (!target_key.empty()) json_.field(target_key, role.target);
        if (role.kind == PortRole::Kind::Buffer) json_.field("persistent", true);
      });
    };
    if (role.kind == PortRole::Kind::TrainedParameter) return spec("token", "");
    const auto* known = std::ranges::find(kJsonRoles, role.kind, &JsonRole::kind);
    if (known != std::end(kJsonRoles) && role.kind != PortRole::Kind::User) {
      return spec(known->name, known->target_key);
    }
    write_choice(user_kind, [&] { json_.field("arg", [&] { write_user_port(port); }); });
  }

  void write_signature() {
    size_t i = 0;
    json_.array("input_specs", top_.inputs, [&](const Argument& input) {
      if (input.get_if<ValueName>() != nullptr) {
        return write_port(input, exported_.input_roles[i++], "user_input");
      }
      write_choice("constant_input", [&] {
        json_.field("name", format("constant_input_{}", i++));
        json_.field("value", [&] { arguments_.argument(input); });
      });
    });
    i = 0;
    json_.array("output_specs", top_.outputs, [&](const Argument& output) {
      write_port(output, exported_.output_roles[i++], "user_output");
    });
  }

  void write_call() {
    json_.field("fqn", "");
    if (!exported_.input_tree || !exported_.output_tree) return;
    json_.key("signature").object([&] {
      json_.key("inputs").array([] {});
      json_.key("outputs").array([] {});
      json_.field("in_spec", tree_spec_json(*exported_.input_tree));
      json_.field("out_spec", tree_spec_json(*exported_.output_tree));
    });
  }

  JsonWriter& json_;
  const ExportedGraph& exported_;
  const Graph& top_;
  ArgumentWriter arguments_;
  TypeWriter types_;
  int body_count_ = 0;
};

}  // namespace

std::string edge_graph_json(ExportedGraph exported) {
  name_literal_outputs(exported.graph);
  return json_text(JsonStyle::Compact,
                   [&](JsonWriter& json) { GraphWriter(json, exported).write(); });
}

}  // namespace etlens
