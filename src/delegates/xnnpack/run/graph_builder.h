// Writes the ATen graph for a blob, and keeps track of where each of the blob's values is in it.
//
// A value need not exist in the blob's own order of dimensions. The transposes around convolutions
// then cost nothing, and the tuned mode sees the plain chain of layers that it knows how to fuse.
#pragma once

#include <functional>
#include <map>

#include <etlens/compiler/nodes.h>
#include <etlens/delegates/xnnpack/blob.h>
#include <etlens/graph/model.h>

namespace etlens::xnnpack {

using compiler::integer_list;

/// A tensor of the graph, which permuted by `order` is a value of the blob.
struct Held {
  Argument tensor;
  Dims order;
};

/// The order of an NCHW tensor that holds an NHWC value.
inline const Dims kChannelsFirst = {0, 2, 3, 1};

class GraphBuilder {
 public:
  GraphBuilder(const Blob& blob, const NamedData& named_data)
      : blob_(blob), named_data_(named_data), values_(blob.values.size()) {}

  void add_input(size_t value, const TensorType& type);
  void add_output(size_t value);

  /// The nodes that follow are parts of this layer.
  void begin_layer(size_t index) { origin_.layer = index; }

  /// Arguments go by position. "add.Tensor" stands for "aten.add.Tensor".
  Argument call(std::string_view op, std::vector<Argument> arguments);
  Argument constant(const Tensor& tensor);
  Argument reordered(const Held& held, const Dims& order);

  /// In float32, in whichever order it is at hand, or in this one. Dimensions of size one are put
  /// in front of a value that has too few.
  Held real(size_t value);
  Argument real(size_t value, const Dims& order);

  /// In its own dtype.
  Held stored(size_t value);

  /// Of a value that is quantized at run time: the float32 one that it is made from.
  std::optional<Held> unrounded(size_t value) const { return values_[value].unrounded; }

  /// The constant that `pack` makes, or made before for the same key. An unrolled recurrent layer
  /// uses one filter many times.
  using FilterKey = std::tuple<const std::byte*, const std::byte*, std::vector<float>, std::string>;
  Argument packed_filter(const FilterKey& key, const std::function<Tensor()>& pack);

  /// Rounds a float32 result to the value's type.
  void set_real(size_t value, const Held& result);
  void set_stored(size_t value, const Held& result);

  /// The calls that take an 8-bit value's levels to reals and back, with any scale.
  Argument dequantized(const BlobValue& value, Argument levels, double scale);
  Argument quantized(const BlobValue& value, Argument reals, double scale);

  Model finish() && { return std::move(model_); }

 private:
  struct Forms {
    std::optional<Held> real;
    std::optional<Held> stored;
    std::optional<Held> unrounded;
  };

  const Blob& blob_;
  const NamedData& named_data_;
  Model model_;
  std::vector<Forms> values_;
  std::map<FilterKey, Argument> packed_filters_;
  Origin origin_;
};

}  // namespace etlens::xnnpack
