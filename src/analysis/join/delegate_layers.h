// Links the layers of a delegate's payload with the nodes of the record that they came from.
#pragma once

#include <etlens/analysis/join/method_graph.h>
#include <etlens/delegates/delegate_format.h>

namespace etlens {

struct LinkedLayer {
  std::vector<const LayerKind*> kinds;  // One, unless there is no payload to tell.
  /// The node that it computes, and then those that were folded into it. An inserted layer has
  /// those of the layer that it serves. Empty if nothing is known.
  std::vector<PlacedNode> nodes;
  std::optional<size_t> merged_into;  // As in the payload.
  bool has_clamp = false;
  bool is_inserted = false;
  bool is_exact = false;  // Its result is that of its last node, for certain, if in another layout.
};

/// Whether the node's first result may have that many elements.
bool may_have_size(const PlacedNode& placed, int64_t elements);

/// The first linear or convolution layer whose filter and result both have other sizes than its
/// node's, or null. If only one of them does, the blob is damaged.
const PayloadLayer* layer_of_other_size(const Payload& payload, const MethodGraph& graph);

/// One for each layer of the payload that `instruction` calls. If `graph` is null, they have no
/// nodes. If the format has no debug handles, none is exact.
std::vector<LinkedLayer> link_layers(const Payload& payload, const MethodGraph* graph,
                                     int32_t instruction);

/// Without the payload: the layers that a call of these handles may well have, in order.
std::vector<LinkedLayer> guess_layers(const DelegateFormat& backend, const DebugHandles& handles,
                                      const MethodGraph& graph);

}  // namespace etlens
