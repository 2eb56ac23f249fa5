#include <set>
#include <xnnpack_generated.h>

#include <etlens/formats/flatbuffer.h>
#include <etlens/formats/xnnpack/xnnpack_reader.h>

namespace etlens {

std::optional<size_t> xnnpack_output_count(const Delegate& delegate) {
  constexpr uint32_t kOutputFlag = 2;
  Bytes bytes = delegate.blob;
  if (delegate.backend != kXnnpackBackend || bytes.size() < 32) return std::nullopt;
  if (bytes.has_at(4, "XH00")) {
    const auto offset = bytes.read<uint32_t>(10, "the header");
    const auto size = bytes.read<uint32_t>(14, "the header");
    if (!bytes.contains(offset, size)) return std::nullopt;
    bytes = bytes.slice(offset, size, "the graph");
  }
  if (reinterpret_cast<uintptr_t>(bytes.data()) % sizeof(uint64_t) != 0) {
    bytes = Bytes::copy_of(bytes.text());
  }
  const auto* graph = verified_root<xnnpack_fb::Graph>(bytes);
  if (graph == nullptr) return std::nullopt;

  std::set<uint32_t> outputs;
  for (const xnnpack_fb::Value* value : or_empty(graph->values())) {
    const auto* quantized = value->content_as_QuantizedTensor();
    const auto* tensor = quantized != nullptr ? quantized->tensor() : value->content_as_Tensor();
    if (tensor != nullptr && (tensor->flags() & kOutputFlag) != 0) {
      outputs.insert(tensor->external_id());
    }
  }
  return outputs.empty() ? std::nullopt : std::optional(outputs.size());
}

}  // namespace etlens
