#include <set>

#include <etlens/analysis/inspect/event_layers.h>
#include <etlens/delegates/registry.h>

namespace etlens {
namespace {

// For events that name only a kind. Without the payload, `layers` are guessed from the graph.
std::vector<EventLayer> layers_by_alignment(std::span<const AlignedEvent> events,
                                            std::span<const LinkedLayer> layers, bool has_payload) {
  std::vector<EventLayer> found;
  found.reserve(events.size());
  for (const auto& [layer, mapping] : events) {
    // The exporter drops, adds and moves these, so only the payload can vouch for them.
    const bool is_doubtful = !has_payload && layer && mapping == Mapping::Exact &&
                             layers[*layer].kinds[0]->is_auxiliary();
    found.push_back({layer ? layers[*layer].nodes : std::vector<PlacedNode>(),
                     has_payload ? layer : std::nullopt,
                     is_doubtful ? Mapping::Uncertain : mapping});
  }
  return found;
}

// For events that name their layer. An inserted one goes with the next, or else the last.
std::vector<EventLayer> layers_by_index(std::span<const DelegateEvent> events,
                                        std::span<const LinkedLayer> layers, bool has_payload,
                                        const MethodGraph* graph) {
  std::vector<EventLayer> found(events.size());
  std::vector<size_t> waiting;
  std::vector<PlacedNode> last;
  for (size_t i = 0; i < events.size(); ++i) {
    const DelegateEvent& event = events[i];
    if (!event.layer) continue;
    found[i].mapping = event.debug_handle ? Mapping::Exact : Mapping::Inserted;
    if (has_payload && *event.layer < layers.size()) {
      found[i].layer = event.layer;
      found[i].nodes = layers[*event.layer].nodes;
      continue;
    }
    waiting.push_back(i);
    if (!event.debug_handle || graph == nullptr) continue;
    const auto own = std::find_if(layers.begin(), layers.end(), [&](const LinkedLayer& layer) {
      return !layer.nodes.empty() &&
             layer.nodes[0].node->origin.debug_handle == event.debug_handle &&
             std::ranges::count(event.kinds, layer.kinds[0]) > 0;
    });
    last = own != layers.end() ? own->nodes : graph->nodes_of({*event.debug_handle});
    for (const size_t each : std::exchange(waiting, {})) found[each].nodes = last;
  }
  for (const size_t each : waiting) found[each].nodes = last;
  return found;
}

}  // namespace

LayersByEvent layers_of_events(std::span<const std::string_view> events,
                               const DelegateFormat& backend, const FoundMethod& method,
                               int32_t instruction, const DebugHandles& handles,
                               std::vector<std::string>& notes) {
  std::set<std::string_view> seen;  // A loop repeats them.
  std::vector<std::string_view> names;
  std::vector<DelegateEvent> parsed;
  for (const std::string_view name : events) {
    if (!seen.insert(name).second) continue;
    names.push_back(name);
    parsed.push_back(backend.parse_event(name));
  }

  const auto [payload, problem] =
      method.compiled != nullptr ? payload_at(*method.compiled, instruction) : CallPayload();
  if (problem) notes.push_back(format("Instruction {}: {}", instruction, problem->what()));
  std::vector<LinkedLayer> layers;
  if (payload) layers = link_layers(*payload, method.graph.get());
  if (!payload && method.graph) layers = guess_layers(backend, handles, *method.graph);

  std::vector<EventLayer> found;
  if (parsed.front().layer) {
    found = layers_by_index(parsed, layers, payload != nullptr, method.graph.get());
  } else if (const auto aligned = align_events(parsed, layers)) {
    found = layers_by_alignment(*aligned, layers, payload != nullptr);
  } else {
    notes.push_back(format(
        "Instruction {} has too many events to align with its {}, so none of them has a layer.",
        instruction, counted(layers.size(), "layer")));
    return {};
  }
  if (std::ranges::count(found, Mapping::Uncertain, &EventLayer::mapping) > 0) {
    notes.push_back(format(
        "{}'s events name no layer, and the order leaves a doubt about those marked (?).{}",
        backend.facts.name,
        method.compiled == nullptr ? " Pass the program too: its blobs settle most of them." : ""));
  }
  LayersByEvent by_name;
  for (size_t i = 0; i < names.size(); ++i) by_name[names[i]] = std::move(found[i]);
  return by_name;
}

}  // namespace etlens
