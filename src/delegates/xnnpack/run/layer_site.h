#pragma once

#include <etlens/delegates/xnnpack/run/graph_builder.h>

namespace etlens::xnnpack {

/// One layer that is being imported, and its operands, which go by their position.
struct LayerSite {
  const Blob& blob;
  const Layer& layer;
  const NamedData& named_data;
  GraphBuilder& graph;

  /// An index into the blob's values. Throws if that input is absent.
  size_t input(size_t position) const;
  const BlobValue& spec(size_t position) const { return blob.values[input(position)]; }
  const BlobValue& output() const { return blob.values[layer.output]; }
  Dims plain_order(size_t position) const { return identity_order(spec(position).sizes.size()); }

  /// Whether the result and each of the first `count` inputs is int8, with one scale.
  bool is_int8(size_t count) const;

  /// The order of the largest input that has the result's rank and is no constant.
  Dims common_order() const;

  // In float32.
  Argument operand(size_t position, const Dims& order) const {
    return graph.real(input(position), order);
  }
  Argument plain(size_t position) const { return operand(position, plain_order(position)); }
  Argument image() const { return operand(0, kChannelsFirst); }
  Argument filter() const;  // In PyTorch's layout.
  Argument bias() const;

  // In their own dtype.
  Argument stored(size_t position, const Dims& order) const {
    return graph.reordered(graph.stored(input(position)), order);
  }
  Argument stored(size_t position) const { return stored(position, plain_order(position)); }
};

}  // namespace etlens::xnnpack
