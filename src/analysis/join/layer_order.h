// Links layers that have no debug handles with the record's nodes. The two sequences are aligned as
// two texts are in a diff, by their kinds and their sizes.
#pragma once

#include <etlens/analysis/join/delegate_layers.h>

namespace etlens {

struct OrderedLayer {
  const LayerKind* kind = nullptr;
  std::optional<int64_t> elements;  // Of its result, if that is known.
};

/// One for each of `layers`, which are those of the call at `instruction`. A layer that fits no
/// node has none.
std::vector<LinkedLayer> link_in_order(std::span<const OrderedLayer> layers,
                                       const DelegateFormat& backend, const MethodGraph& graph,
                                       int32_t instruction);

}  // namespace etlens
