// The layers behind the events of a method's XNNPACK calls.
#pragma once

#include <etlens/analysis/join/event_alignment.h>
#include <etlens/analysis/join/method_finder.h>

namespace etlens {

struct EventLayer {
  std::vector<PlacedNode> nodes;
  std::optional<size_t> layer;  // In the blob, if that is at hand.
  Mapping mapping = Mapping::Uncertain;
};

using LayersByEvent = std::map<std::string_view, EventLayer>;

class XnnpackEvents {
 public:
  /// `method` must outlive it.
  explicit XnnpackEvents(const FoundMethod& method) : method_(method) {}

  /// By the names of `events`, which are those of the delegate call at `instruction`, in order.
  LayersByEvent layers_of(int32_t instruction, const DebugHandles& handles,
                          std::span<const std::string_view> events);

  /// Why blobs could not be read.
  const std::vector<std::string>& problems() const { return problems_; }

 private:
  std::optional<xnnpack::Blob> blob_at(int32_t instruction);

  const FoundMethod& method_;
  std::optional<LayerLinker> linker_;  // Made on first use.
  std::vector<std::string> problems_;
};

}  // namespace etlens
