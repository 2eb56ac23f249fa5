#include <etlens/analysis/compare/layers/unrounded_model.h>

namespace etlens::comparing {
namespace {

void rename_reads(Argument& argument, std::string_view from, const std::string& to) {
  if (auto* items = std::get_if<Argument::List>(&argument.content)) {
    for (Argument& item : *items) rename_reads(item, from, to);
  } else if (auto* value = std::get_if<ValueName>(&argument.content)) {
    if (value->name == from) value->name = to;
  }
}

void bypass_rounding(const Graph& original, const GraphLayers& layers, Graph& graph) {
  const std::vector<RoundedEdge>& edges = layers.rounded_edges();
  std::multimap<const Node*, size_t> edges_into;
  for (size_t i = 0; i < edges.size(); ++i) edges_into.emplace(edges[i].reader, i);
  std::unordered_map<const Node*, Argument> sources;  // Each quantize's operand, in the new graph.
  std::vector<Node> nodes;
  const auto reroute = [&](const Node* reader, Argument& argument) {
    for (auto [entry, end] = edges_into.equal_range(reader); entry != end; ++entry) {
      rename_reads(argument, value_names(edges[entry->second].dequantize->outputs)[0],
                   rounded_edge_name(entry->second));
    }
  };
  const auto add_edges_into = [&](const Node* reader) {
    for (auto [entry, end] = edges_into.equal_range(reader); entry != end; ++entry) {
      const std::string name = rounded_edge_name(entry->second);
      nodes.push_back({.name = name,
                       .op = "aten.alias.default",
                       .inputs = {{"self", sources.at(edges[entry->second].quantize)}},
                       .outputs = {{ValueName{name}}}});
    }
  };
  for (const Node& node : original.nodes) {
    add_edges_into(&node);
    Node& copy = nodes.emplace_back(node);
    for (Node::Input& input : copy.inputs) reroute(&node, input.argument);
    if (layers.is_conversion(node) && !copy.inputs.empty())
      sources[&node] = copy.inputs[0].argument;
  }
  add_edges_into(nullptr);
  for (Argument& output : graph.outputs) reroute(nullptr, output);
  graph.nodes = std::move(nodes);
}

// Those with a result that is needed. `is_read` says whether an output or a node that is kept reads
// it.
void keep_nodes(Graph& graph,
                const std::function<bool(std::string_view result, bool is_read)>& is_needed) {
  const std::vector<std::string_view> outputs = value_names(graph.outputs);
  std::set<std::string_view> read(outputs.begin(), outputs.end());
  std::vector<Node> nodes;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const auto keeps = [&](std::string_view name) { return is_needed(name, read.contains(name)); };
    if (std::ranges::none_of(value_names(node->outputs), keeps)) continue;
    for (const std::string_view name : names_read_by(*node)) read.insert(name);
    nodes.push_back(*node);
  }
  graph.nodes.assign(nodes.rbegin(), nodes.rend());
}

// The computed constants that other nodes read, up to a size in all.
std::vector<std::string> constants_to_keep(const Graph& graph, const GraphLayers& layers) {
  constexpr uint64_t kMostBytes = uint64_t{1} << 30;
  std::set<std::string_view> computed;
  std::vector<std::string> kept;
  uint64_t bytes = 0;
  for (const Node& node : graph.nodes) {
    const std::vector<std::string_view> results = value_names(node.outputs);
    if (results.size() == 1 && layers.is_constant(results[0])) computed.insert(results[0]);
    if (results.empty() || layers.is_constant(results[0])) continue;
    for (const std::string_view name : operand_names(node)) {
      const TensorType* type = graph.type_of(name);
      if (type == nullptr || computed.erase(name) == 0) continue;
      bytes += element_count(largest_sizes(*type)) * size_of(type->dtype);
      if (bytes <= kMostBytes) kept.emplace_back(name);
    }
  }
  return kept;
}

void fold_weights(Model& model, const GraphLayers& layers, Evaluator& evaluator) {
  Graph& graph = model.exported.graph;
  const std::vector<std::string> names = constants_to_keep(graph, layers);
  Model constants = model;
  constants.exported.graph.outputs.clear();
  for (const std::string& name : names)
    constants.exported.graph.outputs.push_back({ValueName{name}});
  const std::vector<Value> values =
      evaluator.run(without_dead_nodes(std::move(constants)),
                    std::vector<Value>(model.exported.user_inputs().size()));
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string target = "constant " + names[i];  // No weight's name has a space.
    graph.inputs.push_back({ValueName{names[i]}});
    model.exported.input_roles.push_back({PortRole::Kind::Constant, target});
    model.weights[target] = as_tensor(values[i]).value();
  }
  const std::set<std::string_view> folded(names.begin(), names.end());
  keep_nodes(graph, [&](std::string_view result, bool is_read) {
    return !layers.is_constant(result) || (is_read && !folded.contains(result));
  });
}

}  // namespace

Model unrounded(const Model& model, const GraphLayers& layers, Evaluator& evaluator) {
  Model result = model;
  bypass_rounding(model.exported.graph, layers, result.exported.graph);
  fold_weights(result, layers, evaluator);
  return result;
}

std::string rounded_edge_name(size_t index) { return format("rounded edge {}", index); }

Model without_dead_nodes(Model model) {
  keep_nodes(model.exported.graph, [](std::string_view, bool is_read) { return is_read; });
  return model;
}

}  // namespace etlens::comparing
