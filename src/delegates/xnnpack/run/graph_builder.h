// Writes the ATen graph for a blob, and keeps track of where each of the blob's values is in it.
//
// A value need not exist in the blob's own order of dimensions. The transposes around convolutions
// then cost nothing, and the tuned mode sees the plain chain of layers that it knows how to fuse.
#pragma once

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

  /// Of an int8 value: its integers less the zero point, in float32. And the reverse, with
  /// rounding.
  Held levels(size_t value);
  void set_levels(size_t value, const Held& levels);

  /// Rounds a float32 result to the value's type.
  void set_real(size_t value, const Held& result);
  void set_stored(size_t value, const Held& result);

  Model finish() && { return std::move(model_); }

 private:
  struct Forms {
    std::optional<Held> real;
    std::optional<Held> stored;
  };

  std::vector<Argument> quantization_arguments(const BlobValue& value, Argument tensor,
                                               double scale) const;
  Argument rounded_by_token(const Held& result, int32_t token_dims);

  const Blob& blob_;
  const NamedData& named_data_;
  Model model_;
  std::vector<Forms> values_;
  Origin origin_;
};

}  // namespace etlens::xnnpack
