// The values whose channels can be rescaled together without changing what the model computes.
#pragma once

#include <etlens/quantizer/layer.h>

namespace etlens::quantizer {

struct ChannelGroup {
  /// A value of the group, where a call reads it.
  struct Reading {
    Place call;
    ir::Id value;
    size_t dim = 0;  // That of the channels.
  };

  int64_t channels = 0;
  std::vector<const Layer*> consumers;
  /// The layers whose weights can take the factors, or else a norm that only the consumers read.
  /// With neither, a multiplication must be added before each call of the consumers.
  std::vector<const Layer*> producers;
  ir::Op* norm = nullptr;  // A layer norm, or the product with a constant that ends another norm.
  std::vector<ir::Op*> passed;    // The calls between the producers and the consumers.
  std::vector<Reading> summands;  // Those of the additions among them.

  bool needs_multiplication() const { return producers.empty() && norm == nullptr; }
};

/// Each layer that has integer schemes is a consumer in at most one.
std::vector<ChannelGroup> find_channel_groups(const ir::Module& module,
                                              std::span<const Layer> layers);

}  // namespace etlens::quantizer
