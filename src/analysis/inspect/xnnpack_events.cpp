#include <set>

#include <etlens/analysis/inspect/xnnpack_events.h>
#include <etlens/analysis/join/xnnpack_vocabulary.h>
#include <etlens/delegates/xnnpack/run/backend.h>
#include <etlens/delegates/xnnpack/xnnpack_reader.h>

namespace etlens {
namespace {

// XNNPACK's events name only a kind. Without the blob, `layers` are guessed from the graph.
LayersByEvent layers_by_alignment(std::span<const std::string_view> events,
                                  std::span<const LinkedLayer> layers, bool has_blob) {
  LayersByEvent found;
  const std::vector<AlignedEvent> aligned = align_events(events, layers);
  for (size_t i = 0; i < events.size(); ++i) {
    const std::optional<size_t> layer = aligned[i].layer;
    // The exporter drops, adds and moves these, so only the blob can vouch for them.
    const bool is_doubtful = !has_blob && layer && aligned[i].mapping == Mapping::Exact &&
                             is_plumbing(layers[*layer].kinds[0]);
    found[events[i]] = {layer ? layers[*layer].nodes : std::vector<PlacedNode>(),
                        has_blob ? layer : std::nullopt,
                        is_doubtful ? Mapping::Uncertain : aligned[i].mapping};
  }
  return found;
}

// Our own events name their layer. An inserted one goes with the next, or else the last.
LayersByEvent layers_by_label(std::span<const std::string_view> events,
                              std::span<const LinkedLayer> layers, bool has_blob,
                              const MethodGraph* graph) {
  LayersByEvent found;
  std::vector<std::string_view> waiting;
  std::vector<PlacedNode> last;
  for (const std::string_view event : events) {
    const auto label = xnnpack::parse_event_label(event);
    if (!label) continue;
    EventLayer& made =
        found[event] = {{}, {}, label->debug_handle ? Mapping::Exact : Mapping::Inserted};
    if (has_blob && label->layer < layers.size()) {
      made.layer = label->layer;
      made.nodes = layers[label->layer].nodes;
      continue;
    }
    waiting.push_back(event);
    const auto own = std::find_if(layers.begin(), layers.end(), [&](const LinkedLayer& layer) {
      return !layer.nodes.empty() &&
             layer.nodes[0].node->origin.debug_handle == label->debug_handle &&
             event.starts_with(xnnpack::facts_of(layer.kinds[0]).name);
    });
    if (!label->debug_handle || graph == nullptr) continue;
    last = own != layers.end() ? own->nodes : graph->nodes_of({*label->debug_handle});
    for (const std::string_view each : std::exchange(waiting, {})) found[each].nodes = last;
  }
  for (const std::string_view each : waiting) found[each].nodes = last;
  return found;
}

}  // namespace

std::optional<xnnpack::Blob> XnnpackEvents::blob_at(int32_t instruction) {
  const Method* compiled = method_.compiled;
  if (compiled == nullptr || instruction >= std::ssize(compiled->instructions)) return std::nullopt;
  const auto* call = std::get_if<DelegateCall>(&compiled->instructions[instruction]);
  try {
    if (call != nullptr) return read_xnnpack(compiled->delegates[call->delegate].blob);
  } catch (const Error& error) {
    problems_.push_back(format("Instruction {}: {}", instruction, error.what()));
  }
  return std::nullopt;
}

LayersByEvent XnnpackEvents::layers_of(int32_t instruction, const DebugHandles& handles,
                                       std::span<const std::string_view> all_events) {
  // A loop repeats them.
  std::set<std::string_view> seen;
  std::vector<std::string_view> events;
  std::copy_if(all_events.begin(), all_events.end(), std::back_inserter(events),
               [&](std::string_view event) { return seen.insert(event).second; });

  const std::optional<xnnpack::Blob> blob = blob_at(instruction);
  if (method_.graph && !linker_) linker_.emplace(*method_.graph);
  std::vector<LinkedLayer> layers;
  if (linker_) {
    layers = blob ? linker_->link(*blob) : linker_->guess(handles);
  } else if (blob) {
    for (const xnnpack::Layer& layer : blob->layers)
      layers.push_back({{layer.kind}, {}, layer.clamp.has_value()});
  }

  if (!events.empty() && !xnnpack::parse_event_label(events.front())) {
    return layers_by_alignment(events, layers, blob.has_value());
  }
  return layers_by_label(events, layers, blob.has_value(), method_.graph.get());
}

}  // namespace etlens
