#include <set>

#include <etlens/analysis/inspect/attributor.h>
#include <etlens/analysis/join/event_alignment.h>
#include <etlens/analysis/join/layer_order.h>
#include <etlens/analysis/join/lowering.h>
#include <etlens/analysis/join/stand_ins.h>
#include <etlens/core/error.h>
#include <etlens/delegates/registry.h>

namespace etlens {
namespace {

// An event also has the time of the layers that the backend merged into its own.
void add_merged_nodes(std::vector<EventLayer>& events, std::span<const LinkedLayer> layers) {
  std::map<size_t, EventLayer*> event_of;
  for (EventLayer& event : events) {
    if (event.layer && event.mapping != Mapping::Inserted) event_of.emplace(*event.layer, &event);
  }
  for (size_t index = 0; index < layers.size(); ++index) {
    const LinkedLayer& layer = layers[index];
    if (!layer.merged_into || !layer.is_exact || event_of.contains(index)) continue;
    const auto host = event_of.find(*layer.merged_into);
    if (host == event_of.end() || host->second->nodes.empty()) continue;
    std::ranges::copy(layer.nodes, std::back_inserter(host->second->nodes));
  }
}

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
  add_merged_nodes(found, layers);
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
    const auto own = std::ranges::find_if(layers, [&](const LinkedLayer& layer) {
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

// For events that name a layer which has no debug handle. Without the payload, the events' own
// kinds are aligned with the graph.
std::vector<EventLayer> layers_by_id(std::span<const DelegateEvent> events, const Payload* payload,
                                     const DelegateFormat& backend, const MethodGraph* graph,
                                     int32_t instruction) {
  const auto id_of = [](const DelegateEvent& event) {
    return event.layer ? std::optional(static_cast<int64_t>(*event.layer)) : event.event_id;
  };
  const bool are_ours = events.front().layer.has_value();
  std::map<std::optional<int64_t>, size_t> positions;
  std::vector<LinkedLayer> layers;
  if (payload != nullptr) {
    layers = link_layers(*payload, graph, instruction);
    for (size_t i = 0; i < layers.size(); ++i)
      positions[are_ours ? static_cast<int64_t>(i) : payload->layers[i].event_id] = i;
  } else if (graph != nullptr) {
    std::vector<OrderedLayer> ordered;
    for (const DelegateEvent& event : events) {
      if (!event.kinds.empty() && positions.emplace(id_of(event), ordered.size()).second)
        ordered.push_back({event.kinds[0]});
    }
    layers = link_in_order(ordered, backend, *graph, instruction);
  }
  std::vector<EventLayer> found(events.size(), {.mapping = Mapping::Inserted});
  for (size_t i = 0; i < events.size(); ++i) {
    const auto position = positions.find(id_of(events[i]));
    if (!id_of(events[i]) || position == positions.end()) continue;
    const LinkedLayer& layer = layers[position->second];
    found[i] = {layer.nodes, payload != nullptr ? std::optional(position->second) : std::nullopt,
                layer.is_inserted ? Mapping::Inserted : Mapping::Exact};
  }
  return found;
}

// By the names of `events`, which are those of the delegate call at `instruction`, in order.
// `notes` gets why a blob could not be read, or why layers are in doubt.
LayersByEvent layers_of_events(std::span<const std::string_view> events,
                               const DelegateFormat& backend, const FoundMethod& method,
                               int32_t instruction, const DebugHandles& handles,
                               std::vector<std::string>& notes) {
  std::set<std::string_view> seen;  // A loop repeats them.
  std::vector<std::string_view> names;
  std::vector<DelegateEvent> parsed;
  for (const std::string_view name : events) {
    if (!seen.insert(name).second || name == kStandInEvent) continue;
    DelegateEvent event = backend.parse_event(name);
    if (event.is_of_no_layer) continue;
    names.push_back(name);
    parsed.push_back(std::move(event));
  }
  if (parsed.empty()) return {};

  const auto [payload, problem] =
      method.compiled != nullptr ? payload_at(*method.compiled, instruction) : CallPayload();
  if (problem) notes.push_back(format("Instruction {}: {}", instruction, problem->what()));
  std::vector<LinkedLayer> layers;
  if (!backend.facts.lacks_debug_handles) {
    if (payload) layers = link_layers(*payload, method.graph.get(), instruction);
    if (!payload && method.graph) layers = guess_layers(backend, handles, *method.graph);
  }

  std::vector<EventLayer> found;
  if (backend.facts.lacks_debug_handles) {
    found = layers_by_id(parsed, payload.get(), backend, method.graph.get(), instruction);
  } else if (parsed.front().layer) {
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

// Some backends decorate the name that they registered, so a key inside the id counts if none
// equals it. A number is never decorated: 12 is not 2, and nor is "conv_2".
DebugHandles handles_of_event(const DelegateDebugMap& map, const std::string& id,
                              bool id_is_number) {
  const auto exact = map.handles_by_event.find(id);
  if (exact != map.handles_by_event.end()) return exact->second;
  if (id_is_number) return {};
  DebugHandles handles;
  size_t longest = 0;
  for (const auto& [key, candidates] : map.handles_by_event) {
    if (key.size() <= longest || parse_integer(key) || id.find(key) == std::string::npos) continue;
    longest = key.size();
    handles = candidates;
  }
  return handles;
}

// What the nodes have in common: their innermost module, and their line if it is the same.
void add_shared_origin(Attribution& attribution, const std::vector<const Node*>& nodes) {
  if (nodes.empty()) return;
  std::string_view module = nodes.front()->origin.module();
  attribution.source = nodes.front()->origin.source();
  for (size_t i = 1; i < nodes.size(); ++i) {
    module = common_module(module, nodes[i]->origin.module());
    if (!attribution.source.file.empty() &&
        nodes[i]->origin.source().location() != attribution.source.location()) {
      attribution.source = {};
    }
  }
  attribution.module = module;
}

}  // namespace

Attributor::Attributor(const FoundMethod& method, const Outline& traced)
    : graph_(method.graph.get()),
      outline_(method.compiled != nullptr ? outline_of(*method.compiled) : traced) {
  if (graph_ != nullptr) joined_ = graph_->join(outline_, &notes_);
  for (const auto& [index, instruction] : traced.instructions) {
    const std::vector<std::string_view>& events = instruction.inner_events;
    if (events.empty()) continue;
    // A record does not name the backend of a call inside a branch.
    const std::string id = backend_of(index);
    const DelegateFormat& backend = id.empty() ? format_of_events(events) : format_of(id);
    if (!backend.has_layers()) continue;
    const DebugHandles handles = joined_.contains(index) ? joined_[index].handles : DebugHandles();
    event_layers_[index] = layers_of_events(events, backend, method, index, handles, notes_);
  }
}

// Quantizing is a part of every layer there, and not worth listing.
void Attributor::add_layer(Attribution& attribution, const EventLayer& layer) {
  attribution.mapping = layer.mapping;
  attribution.layer = layer.layer;
  if (layer.nodes.empty()) return;
  attribution.node = layer.nodes.front().node;
  for (const PlacedNode& placed : layer.nodes) {
    if (placed.node != attribution.node && is_quantizer_op(*placed.node)) continue;
    attribution.nodes.push_back(placed.node);
    attribution.handles.push_back(placed.node->origin.debug_handle);
  }
  if (layer.mapping != Mapping::Inserted) attribution.op = attribution.node->op;
  add_shared_origin(attribution, {attribution.node});
}

std::string Attributor::backend_of(int32_t index) const {
  if (graph_ != nullptr && graph_->debug_map().delegates.contains(index)) {
    return graph_->debug_map().delegates.at(index).backend;
  }
  const auto outlined = outline_.instructions.find(index);
  const bool is_delegate =
      outlined != outline_.instructions.end() && outlined->second.kind == InstructionKind::Delegate;
  return is_delegate ? outlined->second.name : "";
}

bool Attributor::lacks_delegate_entry(int32_t index) const {
  return graph_ != nullptr && graph_->debug_map().instructions.contains(index) &&
         !graph_->debug_map().delegates.contains(index);
}

void Attributor::add_nodes(Attribution& attribution, const DebugHandles& handles,
                           const Node* node) const {
  attribution.handles = handles;
  for (const PlacedNode& placed : graph_->nodes_of(handles)) {
    attribution.nodes.push_back(placed.node);
  }
  attribution.node = attribution.nodes.size() == 1 ? attribution.nodes.front() : node;
  add_shared_origin(attribution, node != nullptr ? std::vector{node} : attribution.nodes);
}

Attribution Attributor::of_instruction(int32_t index) const {
  Attribution attribution{.backend = backend_of(index)};
  const auto outlined = outline_.instructions.find(index);
  if (outlined != outline_.instructions.end() && outlined->second.kind == InstructionKind::Kernel) {
    attribution.op = outlined->second.name;
  }
  if (const auto joined = joined_.find(index); joined != joined_.end()) {
    add_nodes(attribution, joined->second.handles, joined->second.node.node);
    if (joined->second.is_named_alike) attribution.op = attribution.node->op;
  }
  return attribution;
}

Attribution Attributor::of_delegate_event(int32_t index, const std::string& id,
                                          bool id_is_number) const {
  Attribution attribution{.backend = backend_of(index)};
  const auto call = event_layers_.find(index);
  if (call != event_layers_.end() && !id_is_number && call->second.contains(id)) {
    add_layer(attribution, call->second.at(id));
  }
  // The map of such a backend has positions in place of handles.
  if (graph_ == nullptr || format_of(attribution.backend).facts.lacks_debug_handles)
    return attribution;
  const DebugMap& map = graph_->debug_map();
  if (lacks_delegate_entry(index) && !attribution.mapping) {
    add_nodes(attribution, map.instructions.at(index).handles, nullptr);
  } else if (map.instructions.contains(index) && map.delegates.contains(index)) {
    const DebugHandles handles = handles_of_event(map.delegates.at(index), id, id_is_number);
    if (handles.empty()) return attribution;
    attribution = {.backend = attribution.backend};
    add_nodes(attribution, handles, nullptr);
    if (attribution.node != nullptr) attribution.op = attribution.node->op;
  }
  return attribution;
}

MethodAttribution attribute_method(const Program& program, const Method& method,
                                   const Record* record) {
  MethodFinder finder(&program, record);
  MethodAttribution result{.graph = finder.graph_of(method.name)};
  const auto refuse = [&](std::string_view difference) {
    throw Error(
        format("this record does not belong to the program {}: {}", program.file_name, difference),
        "Pass the record from the same export, or leave it out", record->file_name());
  };
  if (result.graph) {
    const Fit fit = fit_to_graph(method, *result.graph);
    if (!fit.holds()) refuse(fit.difference);
  } else if (record != nullptr && std::ranges::none_of(program.methods, [&](const Method& other) {
               return record->find_method(other.name) != nullptr;
             })) {
    refuse("they share no method");
  }
  const Attributor attributor({method.name, &method, result.graph}, {});
  for (int32_t index = 0; index < std::ssize(method.instructions); ++index) {
    result.instructions.push_back(attributor.of_instruction(index));
  }
  return result;
}

Error with_origin(const InstructionError& error, const Program& program,
                  const std::optional<Attribution>& origin) {
  std::string cause = error.cause();
  if (origin && !origin->module.value_or("").empty()) cause += ", in module " + *origin->module;
  if (origin && !origin->source.file.empty()) {
    cause += format(", at {}: `{}`", origin->source.location(), origin->source.text);
  }
  return Error(cause, error.remedy())
      .completed(program.file_name,
                 origin ? "Check the inputs against what that line expects"
                        : "Check the inputs. With its ETRecord, this also gives the source line");
}

Error with_origin(const InstructionError& error, const Program& program, std::string_view method,
                  const Record* record) {
  std::optional<Attribution> origin;
  try {
    if (record != nullptr) {
      origin = attribute_method(program, program.method(method), record)
                   .instructions.at(error.instruction());
    }
  } catch (const Error& misfit) {
    // The failure matters more than a record of another export, which only goes into the remedy.
    return Error(error.cause(), error.remedy())
        .completed(
            program.file_name,
            format("Check the inputs. The ETRecord gives no source line: {}", misfit.cause()));
  }
  return with_origin(error, program, origin);
}

}  // namespace etlens
