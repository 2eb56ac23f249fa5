#include <cctype>
#include <cmath>
#include <set>

#include <etlens/core/error.h>
#include <etlens/core/overloaded.h>
#include <etlens/formats/graph_json/graph_writer.h>
#include <etlens/formats/graph_json/numbering.h>
#include <etlens/formats/graph_json/type_writer.h>
#include <etlens/formats/json.h>
#include <etlens/formats/tree_spec_text.h>

namespace etlens {
namespace {

// One member of a union.
std::string choice_json(std::string_view kind, std::string_view content) {
  return format(R"({{"{}":{}}})", kind, content);
}

template <class Range, class ToJson>
std::string array_json(const Range& items, ToJson to_json) {
  return format("[{}]", join(items, ",", to_json));
}

// As Python writes it, so that a whole one is still read as a float.
std::string float_json(double real) {
  if (std::isnan(real)) return "NaN";
  if (std::isinf(real)) return real > 0 ? "Infinity" : "-Infinity";
  const std::string text = format("{}", real);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string dtype_json(DType dtype) {
  return choice_json("as_scalar_type",
                     std::to_string(dtype_to_json(dtype, GraphDialect::ExecuTorch)));
}

// Operators whose `out` variant takes the dtype from its result.
bool lacks_dtype_argument(const Node& node) {
  static const std::set<std::string_view> kOps = {"_empty_dim_order",
                                                  "_to_copy",
                                                  "_to_dim_order_copy",
                                                  "arange",
                                                  "empty",
                                                  "full",
                                                  "full_like",
                                                  "ones",
                                                  "rand",
                                                  "randn",
                                                  "scalar_tensor",
                                                  "zeros"};
  return kOps.contains(base_name_of_op(node.op)) &&
         std::none_of(node.inputs.begin(), node.inputs.end(),
                      [](const Node::Input& input) { return input.name == "dtype"; });
}

bool returns_a_list(const Node& node) {
  const std::string_view base = base_name_of_op(node.op);
  return base == "split_copy" || base == "split_with_sizes_copy" || base == "unbind_copy";
}

// The Python function that a prim op stands for, if upstream's reader accepts that one.
std::optional<std::string> python_function_of(std::string_view op) {
  static const std::set<std::string_view> kOperators = {"add", "sub", "mul", "floordiv", "mod",
                                                        "eq",  "le",  "ge",  "lt",       "gt"};
  if (!op.starts_with("executorch_prim.") || !op.ends_with(".Scalar")) return std::nullopt;
  const std::string_view base = base_name_of_op(op);
  if (kOperators.contains(base)) return format("_operator.{}", base);
  if (base.starts_with("sym_")) return format("torch.{}", base);
  return std::nullopt;
}

std::string origin_json(const Origin& origin) {
  const std::string modules = join(origin.modules, ";", [](const ModuleFrame& frame) {
    return format("{},{},{}", frame.key, frame.path, frame.type);
  });
  return format(R"({{"debug_handle":"{}","stack_trace":{},"nn_module_stack":{}}})",
                origin.debug_handle, json_string(origin.stack_trace), json_string(modules));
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

class GraphWriter {
 public:
  explicit GraphWriter(const ExportedGraph& exported)
      : exported_(exported), top_(exported.graph), types_(exported.symbol_ranges) {
    for (const Node& node : top_.nodes) {
      if (node.outputs.size() < 2 && !returns_a_list(node)) continue;
      std::string stem = node.op;
      for (char& c : stem) c = c == '.' ? '_' : static_cast<char>(std::tolower(c & 0x7F));
      tuple_stems_.insert(std::move(stem));
    }
  }

  std::string root() {
    const std::string graph = graph_json(top_);
    return format(R"({{"graph_module":{{"graph":{},"signature":{},"module_call_graph":[{}]}},)"
                  R"("opset_version":{{"aten":10}},"range_constraints":{},)"
                  R"("schema_version":{{"major":5,"minor":4}},"dialect":"EDGE","verifiers":[]}})",
                  graph, signature_json(), call_json(), types_.ranges());
  }

 private:
  // Upstream's reader calls the tuple of a node's results "aten_topk_default" or that with a
  // number, and would put it in the place of a value of the same name.
  std::string value_name_json(std::string_view name) const {
    const std::string_view stem = name.substr(0, name.find_last_not_of("_0123456789") + 1);
    return json_string(tuple_stems_.contains(stem) ? format("{}_result", name) : std::string(name));
  }

  std::string name_json(const Argument& tensor) const {
    const auto* value = tensor.get_if<ValueName>();
    require(value != nullptr, "its graph has a literal where a tensor should be");
    return choice_json("name", value_name_json(value->name));
  }

  std::string graph_json(const Graph& graph) {
    const std::string types = types_json(graph);
    const std::string nodes =
        array_json(graph.nodes, [&](const Node& node) { return node_json(node); });
    return format(R"({{"inputs":{},"outputs":{},"nodes":{},{}}})", arguments_json(graph.inputs),
                  arguments_json(graph.outputs), nodes, types);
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
          tensors.push_back(format("{}:{}", value_name_json(name), types_.tensor(*type)));
          continue;
        }
        const ScalarType& type = scalar_type(std::string(name));
        (type.kind == ScalarType::Kind::Bool ? flags : numbers)
            .push_back(format("{}:{}", value_name_json(name), types_.scalar(type)));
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

  const ScalarType& scalar_type(const std::string& name) const {
    const auto found = top_.scalar_types.find(name);
    require(found != top_.scalar_types.end(), "its graph has no type for {}", name);
    return found->second;
  }

  const TensorType* tensor_type(const Argument& argument) const {
    const auto* value = argument.get_if<ValueName>();
    return value != nullptr ? top_.type_of(value->name) : nullptr;
  }

  std::string node_json(const Node& node) {
    const TensorType* result = node.outputs.empty() ? nullptr : tensor_type(node.outputs[0]);
    const bool is_edge_op = result != nullptr && node.bodies().empty();
    const std::string target = python_function_of(node.op).value_or(
        (is_edge_op ? "executorch.exir.dialects.edge.ops." : "torch.ops.") + node.op);
    std::vector<std::string> inputs;
    const auto add_input = [&](std::string_view name, const std::string& argument) {
      inputs.push_back(format(R"({{"name":{},"arg":{}}})", json_string(name), argument));
    };
    for (const Node::Input& input : node.inputs) add_input(input.name, input_json(input));
    if (is_edge_op && lacks_dtype_argument(node)) add_input("dtype", dtype_json(result->dtype));
    const std::string outputs = returns_a_list(node) ? format("[{}]", list_json(node.outputs))
                                                     : arguments_json(node.outputs);
    return format(R"({{"name":{},"target":{},"inputs":[{}],"outputs":{},"metadata":{}}})",
                  json_string(node.name), json_string(target), join(inputs, ","), outputs,
                  origin_json(node.origin));
  }

  // Only its parameter's name tells an enumeration from an integer.
  std::string input_json(const Node::Input& input) {
    const auto* number = input.argument.get_if<int64_t>();
    if (number != nullptr && input.name.ends_with("dtype")) {
      return dtype_json(dtype_from_code(*number));
    }
    if (number != nullptr && input.name == "memory_format") {
      const auto* found =
          std::find(kJsonMemoryFormats.begin() + 1, kJsonMemoryFormats.end(), *number);
      return choice_json("as_memory_format", std::to_string(found - kJsonMemoryFormats.begin()));
    }
    return argument_json(input.argument);
  }

  std::string arguments_json(const Argument::List& arguments) {
    return array_json(arguments, [&](const Argument& item) { return argument_json(item); });
  }

  std::string argument_json(const Argument& argument) {
    return match(
        argument.content, [](None) { return choice_json("as_none", "[]"); },
        [](bool flag) { return choice_json("as_bool", flag ? "true" : "false"); },
        [](int64_t number) { return choice_json("as_int", std::to_string(number)); },
        [](double real) { return choice_json("as_float", float_json(real)); },
        [](const std::string& text) { return choice_json("as_string", json_string(text)); },
        [](DType dtype) { return dtype_json(dtype); },
        [&](const ValueName& value) {
          if (tensor_type(argument) != nullptr)
            return choice_json("as_tensor", name_json(argument));
          const bool is_bool = scalar_type(value.name).kind == ScalarType::Kind::Bool;
          return choice_json(is_bool ? "as_sym_bool" : "as_sym_int",
                             choice_json("as_name", value_name_json(value.name)));
        },
        [&](const Argument::List& items) { return list_json(items); },
        [&](const Argument::Body& body) {
          const int number = body_count_++;
          return choice_json(
              "as_graph", format(R"({{"name":"body_{}","graph":{}}})", number, graph_json(*body)));
        });
  }

  template <class T>
  static bool holds_any(const Argument::List& items) {
    return std::any_of(items.begin(), items.end(),
                       [](const Argument& item) { return item.get_if<T>() != nullptr; });
  }

  std::string list_json(const Argument::List& items) {
    if (holds_any<None>(items)) return choice_json("as_optional_tensors", arguments_json(items));
    if (!items.empty() && tensor_type(items[0]) != nullptr) {
      return choice_json("as_tensors",
                         array_json(items, [&](const Argument& item) { return name_json(item); }));
    }
    if (holds_any<ValueName>(items)) {
      return choice_json("as_sym_ints", array_json(items, [&](const Argument& item) {
                           const auto* value = item.get_if<ValueName>();
                           return value == nullptr
                                      ? argument_json(item)
                                      : choice_json("as_name", value_name_json(value->name));
                         }));
    }
    const char* kind = holds_any<bool>(items) ? "as_bools" : "as_ints";
    return choice_json(holds_any<double>(items) ? "as_floats" : kind,
                       array_json(items, number_json));
  }

  static std::string number_json(const Argument& item) {
    return match(
        item.content, [](bool flag) { return format("{}", flag); },
        [](int64_t number) { return std::to_string(number); },
        [](double real) { return float_json(real); },
        [](const auto&) -> std::string { fail("its graph has a list of mixed kinds"); });
  }

  // A signature tells only tensors from numbers: upstream's reader takes no symbolic bool there.
  std::string user_port_json(const Argument& port) {
    const auto* value = port.get_if<ValueName>();
    if (value == nullptr || tensor_type(port) != nullptr) return argument_json(port);
    return choice_json("as_sym_int", choice_json("as_name", value_name_json(value->name)));
  }

  std::string port_json(const Argument& port, const PortRole& role, std::string_view user_kind) {
    const auto spec = [&](std::string_view kind, std::string_view key, std::string_view more = "") {
      return choice_json(kind, format(R"({{"arg":{},"{}":{}{}}})", name_json(port), key,
                                      json_string(role.target), more));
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
      default:
        return choice_json(user_kind, choice_json("arg", user_port_json(port)));
    }
  }

  std::string signature_json() {
    std::vector<std::string> inputs;
    for (size_t i = 0; i < top_.inputs.size(); ++i) {
      const Argument& input = top_.inputs[i];
      inputs.push_back(
          input.get_if<ValueName>() != nullptr
              ? port_json(input, exported_.input_roles[i], "user_input")
              : choice_json("constant_input", format(R"({{"name":"constant_input_{}","value":{}}})",
                                                     i, argument_json(input))));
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
  TypeWriter types_;
  std::set<std::string, std::less<>> tuple_stems_;
  int body_count_ = 0;
};

}  // namespace

std::string edge_graph_json(ExportedGraph exported) {
  name_literal_outputs(exported.graph);
  return GraphWriter(exported).root();
}

}  // namespace etlens
