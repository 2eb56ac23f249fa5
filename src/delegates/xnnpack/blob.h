// What an XNNPACK delegate's blob holds.
//
// Images are channels-last inside it. The exporter puts transposes around the layers that take
// them, and folds a batch norm, and then an activation, into the layer before.
#pragma once

#include <etlens/delegates/xnnpack/node_kinds.h>

namespace etlens::xnnpack {

enum class Datatype : int16_t {
  // clang-format off
  Float32 = 1, Float16, Int8, UInt8, Int32, ChannelInt8, ChannelInt32, ChannelInt4, DynamicInt8,
  GroupInt4, PackedInt8, PlainInt32, PackedFloat32, BFloat16,
  // clang-format on
};

struct Quantization {
  enum class Scheme : uint8_t { None, PerChannel, PerTensor, PerToken, PerGroup };

  Scheme scheme = Scheme::None;
  float scale = 1;
  int32_t zero_point = 0;
  int32_t channel_dim = 0;
  int32_t group_size = 0;
  int32_t token_dims = 0;  // How many last dimensions share a scale that is chosen at run time.
  std::vector<float> scales;
  std::optional<PayloadConstant>
      stored_scales;  // Instead: float32 per channel, or bfloat16 per group.
  uint32_t scale_count = 0;
};

struct BlobValue {
  Datatype datatype = Datatype::Float32;
  Dims sizes;  // Upper bounds, if shapes are dynamic.
  Quantization quantization;
  std::optional<PayloadConstant> constant;
};

/// The type of the tensor that holds such a value outside the blob, or between its layers.
DType dtype_of(Datatype datatype);

/// "qint8", and "qint8[1, 8]".
std::string_view type_name_of(Datatype datatype);
std::string type_string(const BlobValue& value);

struct Layer {
  Kind kind = Kind::Copy;
  std::vector<std::optional<size_t>> inputs;  // Indices into Blob::values. A bias may be absent.
  size_t output = 0;
  // Its other slots, by their letters in the kind's layout.
  std::vector<uint32_t> numbers;
  std::vector<std::vector<uint32_t>> lists;
  float real = 0;
  uint32_t flags = 0;

  std::optional<int64_t> debug_handle;  // None if the exporter inserted it.
  std::optional<std::pair<float, float>> clamp;
};

/// Positions in the numbers of a convolution or a pooling. Padding goes clockwise from the top.
/// The size, the stride, the dilation and the output padding are for rows and then for columns.
enum WindowNumber {
  kPadTop,
  kPadRight,
  kPadBottom,
  kPadLeft,
  kWindowSize,
  kStride = 6,
  kDilation = 8,
  kGroups = 12,
  kOutputPadding
};

/// Of a fully connected layer or a matrix product: whether its second input is transposed.
bool has_transposed_weights(const Layer& layer);

struct Blob {
  std::vector<BlobValue> values;
  std::vector<Layer> layers;  // In the order in which they run.
  // The values of the delegate call's arguments, in order. An unused input has none.
  std::vector<std::optional<size_t>> inputs;
  std::vector<size_t> outputs;
  Bytes graph_bytes;  // Of a blob that was read: all but the constants at its end.
};

/// Throws for a blob that is damaged, or has a kind of node that we do not know.
Blob read_xnnpack(const Bytes& blob);

/// Nothing for a damaged blob, which reading it reports.
std::optional<size_t> count_outputs(const Bytes& blob);

/// Whether `write_xnnpack` made it. False for a damaged blob.
bool is_our_blob(const Bytes& blob);

/// A blob that upstream's runtime loads. Constants with keys stay in the program's named data.
Bytes write_xnnpack(const Blob& blob);

}  // namespace etlens::xnnpack
