// Model Explorer's graph file, and the overlays that name its nodes.
#include <algorithm>
#include <cmath>
#include <map>

#include <etlens/core/json_writer.h>
#include <etlens/views/export/drawn_graphs.h>
#include <etlens/views/export/export.h>
#include <etlens/views/plain_text.h>

namespace etlens {
namespace {

/// A method without its control-flow bodies, or one such body.
struct ExplorerGraph {
  std::string id;
  const MethodOverview* method = nullptr;
  std::vector<const OverviewNode*> nodes;
  std::vector<size_t> groups;
  std::vector<size_t> partitions;  // Those among the groups.
};

std::string namespace_part(std::string_view name) {
  std::string part = join(split(printable(name), '/'), "\\/");
  // A last backslash would escape the separator, and cannot itself be escaped.
  if (part.ends_with('\\')) part += ' ';
  return part;
}

std::optional<size_t> innermost_body(const MethodOverview& method, std::optional<size_t> group) {
  while (group && method.groups[*group].kind != NodeGroup::Kind::Body) {
    group = method.groups[*group].parent;
  }
  return group;
}

/// The names of the groups below `ancestor`, down to `group`.
std::string group_path(const MethodOverview& method, std::optional<size_t> ancestor,
                       std::optional<size_t> group) {
  std::vector<std::string> parts;
  for (; group != ancestor; group = method.groups[*group].parent) {
    parts.insert(parts.begin(), namespace_part(method.groups[*group].name));
  }
  return join(parts, "/");
}

// The method's name, and for a body the groups that lead to it.
std::string explorer_graph_id(const MethodOverview& method, std::optional<size_t> body) {
  const std::string name = namespace_part(method.name);
  return body ? name + "/" + group_path(method, std::nullopt, body) : name;
}

// "encoder/layer.0", from the innermost body down to the group.
std::string explorer_namespace(const MethodOverview& method, std::optional<size_t> group) {
  return group_path(method, innermost_body(method, group), group);
}

// Model Explorer gives layers no value, and drops a layer of one node. So each partition has one
// more node, which stands for the delegate call.
std::string explorer_call_id(const MethodOverview& method, size_t partition) {
  return explorer_namespace(method, partition) + "/call";
}

// Each method's own graph comes before those of its bodies. Throws if there is none.
std::vector<ExplorerGraph> explorer_graphs(const Overview& overview) {
  std::vector<ExplorerGraph> graphs;
  for (const MethodOverview* method : methods_with_graphs(overview)) {
    std::map<std::optional<size_t>, ExplorerGraph> by_body;
    for (const OverviewNode& node : method->nodes) {
      if (!node.drawn_with) by_body[node.body].nodes.push_back(&node);
    }
    for (size_t group = 0; group < method->groups.size(); ++group) {
      ExplorerGraph& graph = by_body[innermost_body(*method, group)];
      graph.groups.push_back(group);
      if (method->groups[group].kind == NodeGroup::Kind::Partition) {
        graph.partitions.push_back(group);
      }
    }
    for (auto& [body, graph] : by_body) {
      graph.id = explorer_graph_id(*method, body);
      graph.method = method;
      graphs.push_back(std::move(graph));
    }
  }
  return graphs;
}

void write_explorer_attributes(JsonWriter& json, const Attributes& attributes) {
  json.objects("attrs", attributes, [&](const auto& attribute) {
    json.field("key", attribute.first);
    json.field("value", attribute.second);
  });
}

/// Ports are numbered by their place in `items`.
template <class Item, class ToAttributes>
void write_explorer_ports(JsonWriter& json, std::string_view name, const std::vector<Item>& items,
                          ToAttributes to_attributes) {
  size_t port = 0;
  json.objects(name, items, [&](const Item& item) {
    json.field("id", std::to_string(port++));
    write_explorer_attributes(json, to_attributes(item));
  });
}

void write_explorer_inputs(JsonWriter& json, const MethodOverview& method,
                           const OverviewNode& node) {
  // An edge cannot leave its graph.
  std::vector<NodeEdge> edges = method.drawn_inputs(node);
  std::erase_if(edges,
                [&](const NodeEdge& edge) { return method.nodes[edge.node].body != node.body; });

  size_t port = 0;
  json.objects("incomingEdges", edges, [&](const NodeEdge& edge) {
    json.field("sourceNodeId", method.nodes[edge.node].name);
    json.field("sourceNodeOutputId", std::to_string(edge.result));
    json.field("targetNodeInputId", std::to_string(port++));
  });
  write_explorer_ports(json, "inputsMetadata", edges, [](const NodeEdge& edge) {
    Attributes attributes{{"__tensor_tag", edge.port}};
    if (!edge.quantization.empty()) attributes.emplace_back("quantization", edge.quantization);
    return attributes;
  });
}

void write_explorer_node(JsonWriter& json, const MethodOverview& method, const OverviewNode& node,
                         TimeUnit unit) {
  json.field("id", node.name);
  json.field("label", node_label(node));
  json.field("namespace", explorer_namespace(method, node.group));
  write_explorer_attributes(json, attributes_of(node, method, unit));
  write_explorer_inputs(json, method, node);
  write_explorer_ports(json, "outputsMetadata", node.results,
                       [](const NodeResult& result) { return attributes_of(result); });
  if (!node.bodies.empty()) {
    json.array("subgraphIds", node.bodies,
               [&](size_t body) { json.value(explorer_graph_id(method, body)); });
  }
}

void write_explorer_call(JsonWriter& json, const MethodOverview& method, size_t partition,
                         TimeUnit unit) {
  json.field("id", explorer_call_id(method, partition));
  json.field("label", "delegate call");
  json.field("namespace", explorer_namespace(method, partition));
  write_explorer_attributes(json, attributes_of(method.groups[partition], unit));
  json.key("config").object([&] { json.field("pinToGroupTop", true); });
}

void write_explorer_nodes(JsonWriter& json, const ExplorerGraph& graph, TimeUnit unit) {
  json.key("nodes").array([&] {
    for (const OverviewNode* node : graph.nodes) {
      json.object([&] { write_explorer_node(json, *graph.method, *node, unit); });
    }
    for (const size_t partition : graph.partitions) {
      json.object([&] { write_explorer_call(json, *graph.method, partition, unit); });
    }
  });
}

void write_explorer_groups(JsonWriter& json, const ExplorerGraph& graph, TimeUnit unit) {
  json.key("groupNodeAttributes").object([&] {
    for (const size_t group : graph.groups) {
      json.key(explorer_namespace(*graph.method, group)).object([&] {
        for (const auto& [name, text] : attributes_of(graph.method->groups[group], unit)) {
          json.field(name, text);
        }
      });
    }
  });
}

constexpr std::string_view kWrongNodeColor = "#c62828";

struct OverlayValue {
  std::string node;  // Its id in the graph.
  double value = 0;
  bool is_wrong = false;
};

using OverlayValues = std::vector<OverlayValue>;

struct OverlayRecipe {
  std::string title;
  OverlayValues (*values_in)(const ExplorerGraph&);
  std::string_view lowest_color;
  std::string_view highest_color;
  bool has_meaningful_sum = true;
};

/// Model Explorer prints every digit that it is given.
double to_four_digits(double value) { return rounded_to_digits(value, 4); }

/// The mean time of all that each group holds, however deep.
std::vector<double> times_of_groups(const MethodOverview& method) {
  std::vector<double> times(method.groups.size());
  for (const OverviewNode& node : method.nodes) {
    if (node.timing && node.group) times[*node.group] += node.timing->time.avg;
  }
  for (size_t i = times.size(); i-- > 0;) {
    const NodeGroup& group = method.groups[i];
    if (group.timing) times[i] = group.timing->time.avg;
    if (group.parent) times[*group.parent] += times[i];
  }
  return times;
}

/// Means, since Model Explorer adds them up by layer.
OverlayValues overlay_times(const ExplorerGraph& graph) {
  OverlayValues values;
  const std::vector<double> group_times = times_of_groups(*graph.method);
  std::map<std::optional<int32_t>, double> time_of_nodes;  // By instruction.
  for (const OverviewNode& node : graph.method->nodes) {
    if (node.timing) time_of_nodes[node.instruction] += node.timing->time.avg;
  }
  for (const OverviewNode* node : graph.nodes) {
    const std::optional<Timing> timing = drawn_timing(*node, *graph.method);
    double time = timing ? timing->time.avg : 0;
    for (const size_t body : node->bodies) time += group_times[body];
    if (timing || time > 0) values.push_back({node->name, to_four_digits(time)});
  }
  for (const size_t index : graph.partitions) {
    const NodeGroup& partition = graph.method->groups[index];
    if (!partition.timing) continue;
    const double rest = partition.timing->time.avg - time_of_nodes[partition.instruction];
    values.push_back({explorer_call_id(*graph.method, index), to_four_digits(std::max(rest, 0.0))});
  }
  return values;
}

OverlayValues overlay_errors(const ExplorerGraph& graph) {
  OverlayValues values;
  for (const OverviewNode* node : graph.nodes) {
    const ComparedRow* row = drawn_error(*node, *graph.method);
    if (row == nullptr) continue;
    const bool is_wrong = row->status == ComparedRow::Status::Wrong;
    if (!row->deviation && !row->new_error && !is_wrong) continue;
    const double error =
        row->deviation ? row->deviation->max_abs_error : row->new_error.value_or(NAN);
    values.push_back({node->name, to_four_digits(error), is_wrong});
  }
  return values;
}

OverlayValues overlay_sizes(const ExplorerGraph& graph) {
  OverlayValues values;
  for (const OverviewNode* node : graph.nodes) {
    if (node->bytes() > 0) values.push_back({node->name, static_cast<double>(node->bytes())});
  }
  return values;
}

void write_graph_overlay(JsonWriter& json, const OverlayValues& values,
                         const OverlayRecipe& recipe) {
  json.key("results").object([&] {
    for (const OverlayValue& item : values) {
      json.key(item.node).object([&] {
        json.field("value", item.value);
        if (item.is_wrong) json.field("bgColor", kWrongNodeColor);
        // A gradient gives no colour to a value that is not a number.
        if (!item.is_wrong && !std::isfinite(item.value)) {
          json.field("bgColor", recipe.highest_color);
        }
      });
    }
  });
  json.objects("gradient", std::array{0, 1}, [&](int stop) {
    json.field("stop", stop);
    json.field("bgColor", stop == 0 ? recipe.lowest_color : recipe.highest_color);
  });
  if (!recipe.has_meaningful_sum) {
    json.field("hideAggregatedStats", std::vector<std::string>{"sum", "avg"});
    json.field("hideInChildrenStatsTable", true);
  }
}

}  // namespace

std::string model_explorer_graphs(const Overview& overview) {
  return json_document([&](JsonWriter& json) {
    json.field("label", overview.title);
    json.objects("graphs", explorer_graphs(overview), [&](const ExplorerGraph& graph) {
      json.field("id", graph.id);
      write_explorer_groups(json, graph, overview.unit);
      write_explorer_nodes(json, graph, overview.unit);
    });
  });
}

std::string model_explorer_first_graph(const Overview& overview) {
  return explorer_graphs(overview).front().id;
}

std::vector<Overlay> model_explorer_overlays(const Overview& overview) {
  // Each scale is one hue from light to dark, which reads without colour vision.
  const std::array<OverlayRecipe, kOverlayKinds.size()> recipes = {{
      {format("time ({})", name_of(overview.unit)), overlay_times, "#fff3dc", "#e07b00"},
      {"max abs error", overlay_errors, "#f4f1fa", "#9e8ccf", false},
      {"result bytes", overlay_sizes, "#eaf4fc", "#3d9bd9"},
  }};
  const std::vector<ExplorerGraph> graphs = explorer_graphs(overview);

  std::vector<Overlay> overlays;
  for (size_t i = 0; i < recipes.size(); ++i) {
    bool has_values = false;
    std::string document = json_document([&](JsonWriter& json) {
      for (const ExplorerGraph& graph : graphs) {
        const OverlayValues values = recipes[i].values_in(graph);
        has_values |= !values.empty();
        json.key(graph.id).object([&] { write_graph_overlay(json, values, recipes[i]); });
      }
    });
    if (has_values) overlays.push_back({kOverlayKinds[i], recipes[i].title, std::move(document)});
  }
  return overlays;
}

}  // namespace etlens
