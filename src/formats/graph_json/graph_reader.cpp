#include <array>
#include <limits>

#include <etlens/core/error.h>
#include <etlens/formats/graph_json/graph_json.h>
#include <etlens/formats/read_checks.h>
#include <etlens/formats/tree_spec_text.h>
#include <etlens/graph/argument_text.h>

namespace etlens {
namespace {

constexpr int kMaxGraphDepth = 64;
constexpr int64_t kOldestSchema = 5;

// A union is an object with one key that is set.
std::pair<std::string_view, Json> union_choice(const Json& object) {
  for (const auto& member : object.members()) {
    if (!member.second.is_null()) return member;
  }
  fail("its graph has an empty choice");
}

SymbolicSize read_size(const Json& item) {
  const auto expression = item.find("as_expr");
  if (!expression) return {item["as_int"].as_int()};
  SymbolicSize size{.expression = std::string((*expression)["expr_str"].as_string())};
  if (const auto hint = expression->find("hint")) size.value = union_choice(*hint).second.to_int();
  return size;
}

std::vector<SymbolicSize> read_sizes(const Json& list) {
  std::vector<SymbolicSize> sizes;
  for (const Json& item : list.items()) sizes.push_back(read_size(item));
  return sizes;
}

void read_scalar_types(const Json& source, Graph& graph) {
  using Kind = ScalarType::Kind;
  const auto read = [&](std::string_view key, Kind kind) {
    const auto values = source.find(key);
    if (!values) return;
    for (const auto& [name, value] : values->members()) {
      ScalarType type{kind, kind == Kind::Int ? read_size(value) : SymbolicSize()};
      // ExecuTorch's schema has no floats, so they are among its integers.
      if (type.size.expression.starts_with("ToFloat(")) type = {Kind::Float};
      graph.scalar_types.emplace(name, std::move(type));
    }
  };
  read("sym_int_values", Kind::Int);
  read("sym_bool_values", Kind::Bool);
  read("sym_float_values", Kind::Float);
}

// PyTorch writes the non-finite ones as strings.
double read_float(const Json& number) {
  if (!number.is_string()) return number.as_double();
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (number.as_string() == "NaN") return std::numeric_limits<double>::quiet_NaN();
  return number.as_string().starts_with('-') ? -kInfinity : kInfinity;
}

std::string op_from_target(std::string_view target) {
  constexpr std::array<std::string_view, 4> kPrefixes = {"executorch.exir.dialects.edge.ops.",
                                                         "executorch.exir.dialects.backend.ops.",
                                                         "executorch.exir.", "torch.ops."};
  for (const std::string_view prefix : kPrefixes) {
    if (target.starts_with(prefix)) return std::string(target.substr(prefix.size()));
  }
  return std::string(target);
}

// The target's __name__ in Python.
std::string op_type_from_target(std::string_view target) {
  std::string op = op_from_target(target);
  if (target.starts_with("executorch.exir.dialects.")) return op;
  return op.substr((target.starts_with("torch.ops.") ? op.find('.') : op.rfind('.')) + 1);
}

// "key,path,class" triples joined by ";". Paths such as layers[slice(0, 2)] hold commas too.
std::vector<ModuleFrame> parse_module_stack(std::string_view text) {
  std::vector<ModuleFrame> frames;
  const std::vector<std::string_view> triples = split(text, ';');
  frames.reserve(triples.size());
  std::vector<std::string_view> fields;
  for (const std::string_view triple : triples) {
    fields.clear();
    size_t start = 0;
    int nesting = 0;
    for (size_t i = 0; i < triple.size() && fields.size() < 2; ++i) {
      const char c = triple[i];
      nesting += static_cast<int>(c == '[' || c == '(') - static_cast<int>(c == ']' || c == ')');
      if (c != ',' || nesting > 0) continue;
      fields.push_back(triple.substr(start, i - start));
      start = i + 1;
    }
    // torch adds this frame to nodes that have none.
    if (fields.size() < 2 || fields[1] == "_empty_nn_module_stack_from_metadata_hook") continue;
    frames.push_back(
        {std::string(fields[0]), std::string(fields[1]), std::string(triple.substr(start))});
  }
  return frames;
}

// Nodes inside a body have no module stack, and so take that of the node around them.
Origin read_origin(const Json& metadata, const Origin& enclosing) {
  Origin origin;
  for (const auto& [key, value] : metadata.members()) {
    if (key == "debug_handle") origin.debug_handle = parse_integer(value.as_string()).value_or(0);
    if (key == "stack_trace") origin.stack_trace = value.as_string();
    if (key == "source_node") origin.source_node = value.as_string();
    if (key == "is_rescaled") origin.is_rescaled = value.as_bool();
    if (key == "undelegated_reason") origin.undelegated_reason = value.as_string();
    if (key == "nn_module_stack") origin.modules = parse_module_stack(value.as_string());
  }
  if (origin.module().empty() && !enclosing.modules.empty()) origin.modules = enclosing.modules;
  if (origin.stack_trace.empty()) origin.stack_trace = enclosing.stack_trace;
  return origin;
}

// Reads the graphs and arguments that lie inside one node, or at the top.
class GraphScope {
 public:
  GraphScope(GraphDialect dialect, const Origin& origin, int depth)
      : dialect_(dialect), origin_(origin), depth_(depth) {
    require(depth < kMaxGraphDepth, "its graph nests more than {} deep", kMaxGraphDepth);
  }

  Graph graph(const Json& source) const {
    Graph result{.inputs = arguments(source["inputs"]), .outputs = arguments(source["outputs"])};
    const std::vector<Json> nodes = source["nodes"].items();
    result.nodes.reserve(nodes.size());
    for (const Json& item : nodes) result.nodes.push_back(node(item));
    for (const auto& [name, meta] : source["tensor_values"].members()) {
      result.tensor_types.emplace(name, read_tensor_type(meta, dialect_));
    }
    read_scalar_types(source, result);
    return result;
  }

 private:
  Node node(const Json& source) const {
    Node result{.op = op_from_target(source["target"].as_string()),
                .op_type = op_type_from_target(source["target"].as_string()),
                .outputs = arguments(source["outputs"]),
                .origin = read_origin(source["metadata"], origin_)};
    const GraphScope inner(dialect_, result.origin, depth_ + 1);
    for (const Json& input : source["inputs"].items()) {
      result.inputs.push_back(
          {std::string(input["name"].as_string()), inner.argument(input["arg"])});
    }
    // Our writer keeps the last argument of a guard there.
    if (const auto rule = source["metadata"].find("guard_rule"); rule && !result.inputs.empty()) {
      result.inputs.back().argument = {std::string(rule->as_string())};
    }
    if (const auto name = source.find("name")) {
      result.name = name->as_string();
    } else {
      const auto names = value_names(result.outputs);
      result.name = names.empty() ? OpName(result.op).base : names.front();
    }
    return result;
  }

  Argument::List arguments(const Json& list) const {
    Argument::List result;
    for (const Json& item : list.items()) result.push_back(argument(item));
    return result;
  }

  Argument argument(const Json& source) const {
    const auto [kind, value] = union_choice(source);
    return argument(kind, value);
  }

  Argument argument(std::string_view kind, const Json& value) const {
    const auto inner = [&] { return GraphScope(dialect_, origin_, depth_ + 1); };
    if (kind == "as_none") return {};
    if (value.is_array()) {  // A list's kind is the plural of its items'.
      std::string_view item_kind = kind.substr(0, kind.size() - 1);
      if (kind == "as_nested_tensors") item_kind = "as_tensors";
      if (kind == "as_int_lists") item_kind = "as_ints";
      if (kind == "as_float_lists") item_kind = "as_floats";
      Argument::List list;
      for (const Json& item : value.items()) list.push_back(inner().argument(item_kind, item));
      return {std::move(list)};
    }
    if (kind == "as_tensor" || kind == "as_custom_obj") {
      return {ValueName{std::string(value["name"].as_string())}};
    }
    if (kind == "as_name") return {ValueName{std::string(value.as_string())}};
    if (kind == "as_int" || kind == "as_layout" || kind == "as_memory_format") {
      return {read_integer(kind, value)};
    }
    if (kind == "as_float") return {read_float(value)};
    if (kind == "as_complex")
      return {complex_text({read_float(value["real"]), read_float(value["imag"])})};
    if (kind == "as_bool") return {value.as_bool()};
    if (kind == "as_string" || kind == "as_operator") return {std::string(value.as_string())};
    if (kind == "as_device") return {std::string(value["type"].as_string())};
    if (kind == "as_scalar_type") return {dtype_from_json(value.as_int(), dialect_)};
    if (kind == "as_graph") return {std::make_shared<const Graph>(graph(value["graph"]))};
    if (kind.starts_with("as_sym_") || kind == "as_optional_tensor") return inner().argument(value);
    return {format("<{}>", kind)};  // A newer kind of argument must not hide the rest of a graph.
  }

  // Layouts and memory formats are renumbered to what operators take.
  static int64_t read_integer(std::string_view kind, const Json& value) {
    // A bool may stand where the schema has a scalar.
    const int64_t number = value.to_int() ? value.as_int() : int64_t{value.as_bool()};
    if (kind == "as_layout" && number == kJsonStridedLayout) return 0;
    if (kind == "as_memory_format" && number >= 0 && number < std::ssize(kJsonMemoryFormats)) {
      return kJsonMemoryFormats[number];
    }
    return number;
  }

  GraphDialect dialect_;
  const Origin& origin_;
  int depth_;
};

std::vector<PortRole> read_roles(const Json& specs, size_t port_count) {
  std::vector<PortRole> roles;
  for (const Json& spec : specs.items()) {
    const auto [name, details] = union_choice(spec);
    PortRole& role = roles.emplace_back(PortRole{PortRole::Kind::Other});
    const auto* known = std::ranges::find(kJsonRoles, name, &JsonRole::name);
    if (known == std::end(kJsonRoles)) continue;
    role.kind = known->kind;
    if (!known->target_key.empty()) role.target = details[known->target_key].as_string();
  }
  roles.resize(port_count);
  return roles;
}

// ExecuTorch returns a training graph's parameters, and marks them as tokens.
void recognize_trained_parameters(ExportedGraph& exported) {
  std::map<std::string_view, const PortRole*> parameters;
  for (size_t i = 0; i < exported.graph.inputs.size(); ++i) {
    const auto* input = exported.graph.inputs[i].get_if<ValueName>();
    if (input != nullptr && exported.input_roles[i].kind == PortRole::Kind::Parameter) {
      parameters[input->name] = &exported.input_roles[i];
    }
  }
  for (size_t i = 0; i < exported.graph.outputs.size(); ++i) {
    const auto* output = exported.graph.outputs[i].get_if<ValueName>();
    PortRole& role = exported.output_roles[i];
    if (role.kind == PortRole::Kind::Other && output != nullptr &&
        parameters.contains(output->name)) {
      role = {PortRole::Kind::TrainedParameter, parameters[output->name]->target};
    }
  }
}

// Minor versions only add keys, which are passed over.
std::string read_schema_version(const Json& root, GraphDialect dialect) {
  const Json version = root["schema_version"];
  const int64_t major = version.is_object() ? version["major"].as_int() : version.as_int();
  if (major < kOldestSchema) {
    throw Error(
        format("it is too old: graph schema {} comes from an ExecuTorch release before 0.4", major),
        "Export the model again with ExecuTorch 0.7 or later");
  }
  require_known_version("the graph schema", major, dialect == GraphDialect::PyTorch ? 8 : 5);
  const std::optional<Json> opsets = root.find("opset_version");
  if (const auto aten = opsets ? opsets->find("aten") : std::nullopt) {
    require_known_version("the ATen operator set", aten->as_int(), 10);
  }
  return format("{}.{}", major, version.is_object() ? version["minor"].as_int() : 0);
}

void read_trees(const Json& module, ExportedGraph& result) {
  for (const Json& call : module["module_call_graph"].items()) {
    const auto signature = call.find("signature");
    if (!signature || !call["fqn"].as_string().empty()) continue;
    result.input_tree = parse_tree_spec((*signature)["in_spec"].as_string());
    result.output_tree = parse_tree_spec((*signature)["out_spec"].as_string());
  }
}

}  // namespace

TensorType read_tensor_type(const Json& meta, GraphDialect dialect) {
  return {dtype_from_json(meta["dtype"].as_int(), dialect), read_sizes(meta["sizes"]),
          read_sizes(meta["strides"])};
}

ExportedGraph read_graph_json(std::string_view text, GraphDialect dialect) {
  const JsonDocument document(text);
  const Json root = document.root();
  ExportedGraph result{.schema_version = read_schema_version(root, dialect)};
  const Json module = root["graph_module"];
  result.graph = GraphScope(dialect, Origin(), 0).graph(module["graph"]);
  result.input_roles = read_roles(module["signature"]["input_specs"], result.graph.inputs.size());
  result.output_roles =
      read_roles(module["signature"]["output_specs"], result.graph.outputs.size());
  recognize_trained_parameters(result);
  read_trees(module, result);
  if (const auto guards = root.find("guards_code")) {
    for (const Json& guard : guards->items()) result.guards.emplace_back(guard.as_string());
  }
  for (const auto& member : root["range_constraints"].members()) {
    const auto bound = [&](std::string_view key) {
      const auto found = member.second.find(key);
      return found ? found->to_int() : std::nullopt;
    };
    result.symbol_ranges[std::string(member.first)] = {bound("min_val"), bound("max_val")};
  }
  return result;
}

}  // namespace etlens
