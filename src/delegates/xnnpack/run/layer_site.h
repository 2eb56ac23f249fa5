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

  /// Whether that input is int8 and no constant.
  bool is_int8(size_t position) const;

  /// Whether it has a filter, and takes int8 to int8.
  bool is_integer_product() const;

  // In float32. For an integer product these are levels, without their scales.
  Argument operand(size_t position, const Dims& order) const;
  Argument plain(size_t position) const { return operand(position, plain_order(position)); }
  Argument image() const { return operand(0, kChannelsFirst); }
  Argument filter() const;  // In PyTorch's layout.
  Argument bias() const;
};

}  // namespace etlens::xnnpack
