// The bulk data that follows the FlatBuffer of a .pte or a .ptd, and the header that locates it.
// The data is laid out first and written later, straight from where it lies.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <vector>

#include <etlens/core/bytes.h>

namespace etlens {

// The header that a .pte or a .ptd has inside its FlatBuffer, right after the identifier.
//
//   byte    0             4           8      12         16         24         32         40
//   .pte    root offset   identifier  magic  own size   tables'    segments'  segments'
//                                                       size       base       size
//   .ptd    root offset   identifier  magic  own size   tables'    tables'    segments'  segments'
//                                                       offset     size       base       size
namespace extended_header {

constexpr uint64_t kStart = 8;
constexpr uint64_t kOwnSizeAt = 12;

constexpr std::string_view kPteMagic = "eh00";
constexpr uint64_t kPteTablesSizeAt = 16;
constexpr uint64_t kPteSegmentsBaseAt = 24;

constexpr std::string_view kPtdMagic = "FH01";
constexpr uint64_t kPtdSegmentsBaseAt = 32;

}  // namespace extended_header

/// Orders by size first, and reads two blobs only up to their first difference.
struct ByContent {
  bool operator()(const Bytes& a, const Bytes& b) const;
};

/// Numbers blobs from 0 as they come. Equal ones share a number.
class DistinctBlobs {
 public:
  uint32_t add(const Bytes& blob);
  const std::vector<Bytes>& blobs() const { return blobs_; }

 private:
  std::map<Bytes, uint32_t, ByContent> numbers_;
  std::vector<Bytes> blobs_;
};

class Segments {
 public:
  /// Takes a file's bytes, piece by piece.
  using Append = std::function<void(std::string_view)>;

  struct Extent {
    uint64_t offset = 0;  // From the start of the first segment.
    uint64_t size = 0;

    // NOLINTNEXTLINE(modernize-use-nullptr)
    friend auto operator<=>(const Extent&, const Extent&) = default;
  };

  struct Group {
    Extent extent;
    std::vector<uint64_t> offsets;  // Of each blob, in the segment.
  };

  /// Adds a segment that holds `blobs`, each aligned, and then `padding` more bytes.
  Group add_group(std::span<const Bytes> blobs, uint64_t padding = 0);

  /// Adds a segment of `blob` and `padding` more bytes. Bytes that are already in the file are not
  /// stored again, so the segment may lie inside another: runtimes load each one by itself.
  Extent add_blob(const Bytes& blob, uint64_t padding = 0);

  /// In the order of their offsets, as the formats ask.
  const std::vector<Extent>& extents() const { return extents_; }

  /// Adding a segment may change the index of those that lie after it.
  uint32_t index_of(const Extent& extent) const;

  uint64_t size() const { return size_; }

  /// Where the segments start in a file whose FlatBuffer ends at `end`.
  static uint64_t base_after(uint64_t end);

  /// Writes a finished FlatBuffer with `header` after its identifier, and then the segments. The
  /// header's size must be a multiple of the FlatBuffer's alignment.
  void write(const Append& append, std::span<const uint8_t> flatbuffer,
             std::string_view header) const;

 private:
  uint64_t store(const Bytes& blob);
  Extent add_extent(const Extent& extent);

  std::vector<Extent> extents_;
  std::map<Bytes, uint64_t, ByContent> offsets_;
  std::vector<std::pair<uint64_t, Bytes>> blobs_;  // Each at its offset from the base.
  uint64_t size_ = 0;
};

}  // namespace etlens
