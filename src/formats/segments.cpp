#include <algorithm>

#include <etlens/formats/binary.h>
#include <etlens/formats/segments.h>

namespace etlens {
namespace {

constexpr uint64_t kSegmentAlignment = 128;

// Runtimes need 16 bytes. A whole cache line helps kernels, and costs little beside a large blob.
uint64_t blob_alignment(const Bytes& blob) { return blob.size() < 4096 ? 16 : 64; }

}  // namespace

bool ByContent::operator()(const Bytes& a, const Bytes& b) const {
  if (a.size() != b.size()) return a.size() < b.size();
  return !a.empty() && a.data() != b.data() && std::memcmp(a.data(), b.data(), a.size()) < 0;
}

uint32_t DistinctBlobs::add(const Bytes& blob) {
  const auto [entry, is_new] = numbers_.try_emplace(blob, static_cast<uint32_t>(blobs_.size()));
  if (is_new) blobs_.push_back(blob);
  return entry->second;
}

uint64_t Segments::store(const Bytes& blob) {
  const uint64_t offset = align_up(size_, blob_alignment(blob));
  blobs_.emplace_back(offset, blob);
  offsets_.emplace(blob, offset);
  size_ = offset + blob.size();
  return offset;
}

Segments::Extent Segments::add_extent(const Extent& extent) {
  const auto place = extents_.begin() + index_of(extent);
  if (place == extents_.end() || *place != extent) extents_.insert(place, extent);
  size_ = std::max(size_, extent.offset + extent.size);
  return extent;
}

Segments::Group Segments::add_group(std::span<const Bytes> blobs, uint64_t padding) {
  const uint64_t start = size_ = align_up(size_, kSegmentAlignment);
  Group group;
  for (const Bytes& blob : blobs) group.offsets.push_back(store(blob) - start);
  group.extent = add_extent({start, size_ - start + padding});
  return group;
}

Segments::Extent Segments::add_blob(const Bytes& blob, uint64_t padding) {
  const auto stored = offsets_.find(blob);
  const uint64_t offset = stored != offsets_.end() ? stored->second : store(blob);
  return add_extent({offset, blob.size() + padding});
}

uint32_t Segments::index_of(const Extent& extent) const {
  return static_cast<uint32_t>(std::ranges::lower_bound(extents_, extent) - extents_.begin());
}

uint64_t Segments::base_after(uint64_t end) { return align_up(end, kSegmentAlignment); }

void Segments::write(const Append& append, std::span<const uint8_t> flatbuffer,
                     std::string_view header) const {
  const std::string_view text(reinterpret_cast<const char*>(flatbuffer.data()), flatbuffer.size());
  const auto root = load_unaligned<uint32_t>(flatbuffer.data());
  append(packed(static_cast<uint32_t>(root + header.size())));
  append(text.substr(sizeof root, extended_header::kStart - sizeof root));
  append(header);
  append(text.substr(extended_header::kStart));

  uint64_t position = flatbuffer.size() + header.size();
  const uint64_t base = base_after(position);
  const auto pad_to = [&](uint64_t offset) {
    append(std::string(base + offset - position, '\0'));
    position = base + offset;
  };
  for (const auto& [offset, blob] : blobs_) {
    pad_to(offset);
    append(blob.text());
    position += blob.size();
  }
  pad_to(size_);
}

}  // namespace etlens
