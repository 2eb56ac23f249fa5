// Zip archives, which hold records, exports and the tensors that torch saves.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <etlens/core/bytes.h>
#include <etlens/core/file.h>

namespace etlens {

/// The signatures and numbers that the reader and the writer share.
namespace zip {

constexpr const char* kLocalHeader = "PK\x03\x04";
constexpr const char* kDirectoryEntry = "PK\x01\x02";
constexpr const char* kDirectoryEnd = "PK\x05\x06";
constexpr const char* kZip64DirectoryEnd = "PK\x06\x06";
constexpr const char* kZip64Locator = "PK\x06\x07";

constexpr uint16_t kZip64Field = 1;  // The id of an extra field.

// Methods of compression.
constexpr uint16_t kStored = 0;
constexpr uint16_t kDeflated = 8;

}  // namespace zip

bool is_zip(const Bytes& bytes);

/// A zip or zip64 archive, known by its central directory alone until an entry is read.
class ZipReader {
 public:
  struct Entry {
    uint64_t header_offset = 0;
    uint64_t packed_size = 0;
    uint64_t size = 0;
    uint16_t method = 0;
    uint16_t flags = 0;
  };
  using Entries = std::map<std::string, Entry, std::less<>>;

  explicit ZipReader(Bytes archive);

  /// Finds the outermost entry called `marker`, and makes names relative to its folder. Returns
  /// false, changing nothing, if there is none. Throws if there are several.
  bool enter_folder_of(std::string_view marker);

  const Entries& entries() const { return entries_; }
  bool contains(std::string_view name) const { return entries_.contains(name); }

  /// A stored entry is a view of the archive, at any alignment. A deflated one is unpacked once.
  Bytes read(std::string_view name) const;

 private:
  struct Unpacked;

  Bytes archive_;
  Entries entries_;
  std::shared_ptr<Unpacked> unpacked_;
};

/// Bytes in pieces that stay where they lie. Each piece is read once for the checksum, however many
/// chains it ends up in.
class ByteChain {
 public:
  ByteChain() = default;
  explicit ByteChain(const Bytes& bytes);
  explicit ByteChain(std::string_view text) : ByteChain(Bytes::copy_of(text)) {}

  void append(const ByteChain& other);

  uint64_t size() const { return size_; }
  uint32_t crc() const { return crc_; }
  void write(OutputFile& file) const;

 private:
  std::vector<Bytes> pieces_;
  uint64_t size_ = 0;
  uint32_t crc_ = 0;
};

/// A zip of stored entries, each aligned to a cache line, which turns zip64 where it must. All bear
/// one date, so the same entries always give the same bytes.
class ZipWriter {
 public:
  void add(std::string_view name, const ByteChain& content);
  void add(std::string_view name, std::string_view text) { add(name, ByteChain(text)); }

  ByteChain finish() &&;

 private:
  ByteChain archive_;
  std::string directory_;
  uint64_t entry_count_ = 0;
};

}  // namespace etlens
