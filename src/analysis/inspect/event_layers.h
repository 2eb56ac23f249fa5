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

class EventLinker {
 public:
  /// `method` must outlive it.
  explicit EventLinker(const FoundMethod& method) : method_(method) {}

  /// By the names of `events`, which are those of the delegate call at `instruction`, in order.
  /// There must be at least one.
  LayersByEvent layers_of(int32_t instruction, const DelegateFormat& backend,
                          const DebugHandles& handles, std::span<const std::string_view> events);

  /// Why blobs could not be read, and why layers are in doubt.
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  const FoundMethod& method_;
  std::optional<LayerLinker> linker_;  // Made on first use.
  std::vector<std::string> notes_;
};

}  // namespace etlens
