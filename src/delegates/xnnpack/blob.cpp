#include <array>

#include <etlens/core/text.h>
#include <etlens/delegates/xnnpack/blob.h>

namespace etlens::xnnpack {

DType dtype_of(Datatype datatype) {
  switch (datatype) {
    case Datatype::Float16:
      return DType::Float16;
    case Datatype::BFloat16:
      return DType::BFloat16;
    case Datatype::Int8:
    case Datatype::ChannelInt8:
      return DType::Int8;
    case Datatype::UInt8:
    case Datatype::ChannelInt4:
    case Datatype::GroupInt4:
      return DType::UInt8;
    case Datatype::Int32:
    case Datatype::ChannelInt32:
    case Datatype::PlainInt32:
      return DType::Int32;
    default:
      return DType::Float32;  // What is quantized at run time is held as the reals it stands for.
  }
}

std::string_view type_name_of(Datatype datatype) {
  constexpr std::array<std::string_view, 15> kNames = {
      "",       "f32",    "f16",    "qint8",  "quint8", "qint32", "qcint8", "qcint32",
      "qcint4", "qdint8", "qbint4", "qpint8", "i32",    "pf32",   "bf16"};
  return kNames[static_cast<size_t>(datatype)];
}

std::string type_string(const BlobValue& value) {
  return format("{}{}", type_name_of(value.datatype), to_string(value.sizes));
}

bool has_transposed_weights(const Layer& layer) {
  constexpr uint32_t kTransposedWeights = 1;
  return (layer.flags & kTransposedWeights) != 0;
}

}  // namespace etlens::xnnpack
