#include <etlens/delegates/xnnpack/xnnpack_reader.h>
#include <etlens/views/blob_view.h>
#include <etlens/views/plain_text.h>

namespace etlens {
namespace {

std::string layer_text(const xnnpack::Blob& blob, const xnnpack::Layer& layer) {
  const auto operand = [&](std::optional<size_t> input) -> std::string {
    if (!input) return "None";
    const xnnpack::BlobValue& value = blob.values[*input];
    return value.constant ? "const " + type_string(value) : format("v{}", *input);
  };
  return format("v{}: {} = {}({}){}", layer.output, type_string(blob.values[layer.output]),
                facts_of(layer.kind).name, join(layer.inputs, ", ", operand),
                layer.clamp ? format(" in [{}, {}]", layer.clamp->first, layer.clamp->second) : "");
}

const Node* main_node_of(const LinkedLayer& linked) {
  return linked.nodes.empty() ? nullptr : linked.nodes.front().node;
}

}  // namespace

BlobView::BlobView(const Method& method, const MethodGraph* graph) : method_(method) {
  if (graph != nullptr && !method.delegates.empty()) linker_.emplace(*graph);
}

std::optional<BlobView::Contents> BlobView::contents_at(size_t instruction) const {
  const auto* call = std::get_if<DelegateCall>(&method_.instructions[instruction]);
  if (call == nullptr || method_.delegates[call->delegate].backend != kXnnpackBackend) return {};
  Contents contents;
  try {
    contents.blob = read_xnnpack(method_.delegates[call->delegate].blob);
    if (linker_) contents.linked = linker_->link(contents.blob);
    contents.linked.resize(contents.blob.layers.size());
  } catch (const Error& error) {
    contents.problem = error.what();
  }
  return contents;
}

std::string BlobView::text(size_t instruction, const Terminal& terminal) const {
  const std::optional<Contents> contents = contents_at(instruction);
  if (!contents) return {};
  const std::string title = "\n" + terminal.bold(format("inside instruction {}", instruction));
  if (!contents->problem.empty()) return format("{}: {}\n", title, printable(contents->problem));

  const xnnpack::Blob& blob = contents->blob;
  const auto port = [&](std::optional<size_t> value) {
    return value ? format("v{}: {}", *value, type_string(blob.values[*value])) : "unused";
  };
  using enum Column::Kind;
  Table table{{{"#", Number}, {"module", Path}, {"source", Path}, {"node"}}};
  for (size_t i = 0; i < blob.layers.size(); ++i) {
    const Node* node = main_node_of(contents->linked[i]);
    table.rows.push_back(
        {{std::to_string(i), node != nullptr ? std::string(node->origin.module()) : "",
          node != nullptr ? node->origin.source().location() : "",
          layer_text(blob, blob.layers[i])},
         /*is_dim=*/!blob.layers[i].debug_handle});
  }
  return format("{}: ({}) -> ({})\n{}", title, join(blob.inputs, ", ", port),
                join(blob.outputs, ", ", port), to_text(table, terminal.without_width()));
}

void BlobView::write_fields(JsonWriter& json, size_t instruction) const {
  const std::optional<Contents> contents = contents_at(instruction);
  if (!contents) return;
  if (!contents->problem.empty()) return json.field("problem", contents->problem);
  const xnnpack::Blob& blob = contents->blob;
  json.objects("nodes", blob.layers, [&](const xnnpack::Layer& layer) {
    const LinkedLayer& linked = contents->linked[&layer - blob.layers.data()];
    const Node* node = main_node_of(linked);
    json.field("kind", facts_of(layer.kind).name);
    json.field("text", layer_text(blob, layer));
    json.field("shape", blob.values[layer.output].sizes);
    json.field("debug_handle", layer.debug_handle);
    json.array("graph_nodes", linked.is_inserted ? std::vector<PlacedNode>() : linked.nodes,
               [&](const PlacedNode& placed) { json.value(placed.node->name); });
    json.field("module", node != nullptr ? std::optional(node->origin.module()) : std::nullopt);
    json.text_or_null("source", node != nullptr ? node->origin.source().location() : "");
  });
}

}  // namespace etlens
