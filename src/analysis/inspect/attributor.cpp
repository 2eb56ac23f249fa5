#include <etlens/analysis/inspect/attributor.h>
#include <etlens/analysis/join/lowering.h>
#include <etlens/core/error.h>
#include <etlens/delegates/registry.h>

namespace etlens {
namespace {

// Some backends decorate the name that they registered, so a key inside the id counts if none
// equals it. A number is never decorated: 12 is not 2.
DebugHandles handles_of_event(const DelegateDebugMap& map, const std::string& id,
                              bool id_is_number) {
  const auto exact = map.handles_by_event.find(id);
  if (exact != map.handles_by_event.end()) return exact->second;
  if (id_is_number) return {};
  DebugHandles handles;
  size_t longest = 0;
  for (const auto& [key, candidates] : map.handles_by_event) {
    if (key.size() <= longest || id.find(key) == std::string::npos) continue;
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
  if (graph_ == nullptr) return attribution;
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
  } else if (record != nullptr &&
             std::none_of(program.methods.begin(), program.methods.end(), [&](const Method& other) {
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
