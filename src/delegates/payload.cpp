#include <set>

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
  if (value.is_number) return std::string(value.type_name);
  return format("{}[{}]", value.type_name, join(value.sizes, ", ", [&](int64_t size) {
                  return size == 0 && value.has_open_sizes ? "?" : std::to_string(size);
                }));
}

void Payload::add_remaining_sections(const Bytes& blob, std::string_view name) {
  std::set<std::pair<uint64_t, uint64_t>> taken = {{blob.size(), 0}};  // Offsets and sizes.
  for (const PayloadSection& section : sections)
    taken.emplace(section.bytes.data() - blob.data(), section.bytes.size());
  for (const PayloadValue& value : values) {
    if (value.constant && value.constant->key.empty())
      taken.emplace(value.constant->bytes.data() - blob.data(), value.constant->bytes.size());
  }
  uint64_t next = 0;
  for (const auto& [start, size] : taken) {
    if (start > next) sections.push_back({name, blob.slice(next, start - next, name)});
    next = std::max(next, start + size);
  }
}

Model Payload::to_graph(const NamedData&, std::span<const TensorType>, bool) const {
  fail_unsupported("etlens cannot run this backend's blobs");
}

Model Payload::graph_for(const NamedData&, std::span<const Value>, bool) const {
  fail_unsupported("etlens cannot run this backend's blobs");
}

LayerConstant Payload::constant_of(size_t, size_t, const NamedData&) const {
  fail_unsupported("etlens cannot decode this backend's weights");
}

std::optional<ExtractedLayer> Payload::extract_layers(std::span<const size_t>,
                                                      const std::function<Tensor(size_t)>&) const {
  return std::nullopt;
}

}  // namespace etlens
