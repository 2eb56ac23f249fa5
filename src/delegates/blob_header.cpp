#include <etlens/delegates/blob_header.h>
#include <etlens/formats/binary.h>
#include <etlens/formats/read_checks.h>

namespace etlens {
namespace {

// 4 zero bytes, the magic, its own length (u16), the graph's offset and size (u32), and the
// constants' offset (u32) and size (u64).
constexpr uint64_t kMagicAt = 4;
constexpr uint64_t kGraphOffsetAt = 10;
constexpr uint64_t kGraphSizeAt = 14;
constexpr uint64_t kConstantsOffsetAt = 18;
constexpr uint64_t kConstantsSizeAt = 22;
constexpr uint16_t kHeaderSize = 30;

}  // namespace

Bytes aligned_for_tables(const Bytes& bytes) {
  const bool is_aligned = reinterpret_cast<uintptr_t>(bytes.data()) % sizeof(uint64_t) == 0;
  return is_aligned ? bytes : Bytes::copy_of(bytes.text());
}

BlobParts parts_of_blob(const Bytes& blob, std::string_view magic) {
  require_known_identifier(blob, kMagicAt, magic);
  if (!blob.has_at(kMagicAt, magic)) return {aligned_for_tables(blob), {}, blob};
  const auto field = [&](uint64_t offset) { return blob.read<uint32_t>(offset, "its header"); };
  return {aligned_for_tables(blob.slice(field(kGraphOffsetAt), field(kGraphSizeAt), "its graph")),
          blob.slice(field(kConstantsOffsetAt), blob.read<uint64_t>(kConstantsSizeAt, "its header"),
                     "its constants"),
          blob.slice(0, uint64_t{field(kGraphOffsetAt)} + field(kGraphSizeAt), "its graph")};
}

Bytes blob_of_parts(std::string_view magic, std::string_view graph, std::string_view constants) {
  const auto graph_offset = static_cast<uint32_t>(align_up<size_t>(kHeaderSize, kBlobAlignment));
  const auto graph_size = static_cast<uint32_t>(graph.size());
  const uint32_t data_offset = align_up(graph_offset + graph_size, kBlobAlignment);
  std::string bytes = std::string(kMagicAt, '\0').append(magic);
  bytes += packed(kHeaderSize, graph_offset, graph_size, data_offset, uint64_t{constants.size()});
  bytes.resize(graph_offset);
  bytes.append(graph).resize(data_offset);
  return Bytes::copy_of(bytes.append(constants));
}

}  // namespace etlens
