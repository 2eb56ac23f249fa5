#include <etlens/core/error.h>
#include <etlens/delegates/payload.h>

namespace etlens {

Bytes PayloadConstant::contents(const NamedData& named_data) const {
  if (key.empty()) return bytes;
  const auto entry = named_data.entries.find(key);
  if (entry == named_data.entries.end()) {
    throw Error(format("its weight {} is not in the program", key),
                "Pass the .ptd that was exported with it");
  }
  return entry->second.bytes;
}

std::string type_string(const PayloadValue& value) {
  return format("{}{}", value.type_name, to_string(value.sizes));
}

Model Payload::to_graph(const NamedData&, std::span<const TensorType>, bool) const {
  fail_unsupported("etlens cannot run this backend's blobs");
}

LayerConstant Payload::constant_of(size_t, size_t, const NamedData&) const {
  fail_unsupported("etlens cannot decode this backend's weights");
}

std::optional<ExtractedLayer> Payload::extract_layer(size_t,
                                                     const std::function<Tensor(size_t)>&) const {
  return std::nullopt;
}

}  // namespace etlens
