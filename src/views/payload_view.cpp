#include <etlens/views/payload_view.h>
#include <etlens/views/plain_text.h>

namespace etlens {
namespace {

std::string layer_text(const Payload& payload, const PayloadLayer& layer) {
  const auto operand = [&](std::optional<size_t> input) -> std::string {
    if (!input) return "None";
    const PayloadValue& value = payload.values[*input];
    return value.constant ? "const " + type_string(value) : format("v{}", *input);
  };
  return format("v{}: {} = {}({}){}", layer.output, type_string(payload.values[layer.output]),
                layer.kind->name, join(layer.inputs, ", ", operand),
                layer.clamp ? format(" in [{}, {}]", layer.clamp->first, layer.clamp->second) : "");
}

const Node* main_node_of(const LinkedLayer& linked) {
  return linked.nodes.empty() ? nullptr : linked.nodes.front().node;
}

}  // namespace

std::string payload_text(size_t instruction, const ShownCall& call, const Terminal& terminal) {
  const std::string title = "\n" + terminal.bold(format("inside instruction {}", instruction));
  if (!call.payload) return format("{}: {}\n", title, printable(call.problem->what()));

  const Payload& payload = *call.payload;
  const auto port = [&](std::optional<size_t> value) {
    return value ? format("v{}: {}", *value, type_string(payload.values[*value])) : "unused";
  };
  using enum Column::Kind;
  Table table{{{"#", Number}, {"module", Path}, {"source", Path}, {"node"}}};
  for (size_t i = 0; i < payload.layers.size(); ++i) {
    const Node* node = main_node_of(call.linked[i]);
    table.rows.push_back(
        {{std::to_string(i), node != nullptr ? std::string(node->origin.module()) : "",
          node != nullptr ? node->origin.source().location() : "",
          layer_text(payload, payload.layers[i])},
         /*is_dim=*/!payload.layers[i].debug_handle});
  }
  return format("{}: ({}) -> ({})\n{}", title, join(payload.inputs, ", ", port),
                join(payload.outputs, ", ", port), to_text(table, terminal.without_width()));
}

void write_payload_fields(JsonWriter& json, const ShownCall& call) {
  if (!call.payload) return json.field("problem", call.problem->what());
  const Payload& payload = *call.payload;
  json.objects("nodes", payload.layers, [&](const PayloadLayer& layer) {
    const LinkedLayer& linked = call.linked[&layer - payload.layers.data()];
    const Node* node = main_node_of(linked);
    json.field("kind", layer.kind->name);
    json.field("text", layer_text(payload, layer));
    json.field("shape", payload.values[layer.output].sizes);
    json.field("debug_handle", layer.debug_handle);
    json.array("graph_nodes", linked.is_inserted ? std::vector<PlacedNode>() : linked.nodes,
               [&](const PlacedNode& placed) { json.value(placed.node->name); });
    json.field("module", node != nullptr ? std::optional(node->origin.module()) : std::nullopt);
    json.text_or_null("source", node != nullptr ? node->origin.source().location() : "");
  });
}

}  // namespace etlens
