#include <etlens/core/json_writer.h>
#include <etlens/views/export/drawn_graphs.h>
#include <etlens/views/export/explorer_graphs.h>
#include <etlens/views/export/export.h>

namespace etlens {
namespace {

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
  std::vector<NodeEdge> edges = node.inputs;
  std::erase_if(edges,
                [&](const NodeEdge& edge) { return method.nodes[edge.node].body != node.body; });

  size_t port = 0;
  json.objects("incomingEdges", edges, [&](const NodeEdge& edge) {
    json.field("sourceNodeId", method.nodes[edge.node].name);
    json.field("sourceNodeOutputId", std::to_string(edge.result));
    json.field("targetNodeInputId", std::to_string(port++));
  });
  write_explorer_ports(json, "inputsMetadata", edges, [](const NodeEdge& edge) {
    return Attributes{{"__tensor_tag", edge.port}};
  });
}

void write_explorer_node(JsonWriter& json, const MethodOverview& method, const OverviewNode& node,
                         TimeUnit unit) {
  json.field("id", node.name);
  json.field("label", node_label(node));
  json.field("namespace", explorer_namespace(method, node.group));
  write_explorer_attributes(json, attributes_of(node, unit));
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

}  // namespace etlens
