// The layers behind the events of a method's delegate calls.
#pragma once

#include <etlens/analysis/join/event_alignment.h>
#include <etlens/analysis/join/method_finder.h>

namespace etlens {

struct EventLayer {
  std::vector<PlacedNode> nodes;
  std::optional<size_t> layer;  // In the payload, if that is at hand.
  Mapping mapping = Mapping::Uncertain;
};

using LayersByEvent = std::map<std::string_view, EventLayer>;

/// By the names of `events`, which are those of the delegate call at `instruction`, in order. There
/// must be at least one. `notes` gets why a blob could not be read, or why layers are in doubt.
LayersByEvent layers_of_events(std::span<const std::string_view> events,
                               const DelegateFormat& backend, const FoundMethod& method,
                               int32_t instruction, const DebugHandles& handles,
                               std::vector<std::string>& notes);

}  // namespace etlens
