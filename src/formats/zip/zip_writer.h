#pragma once

#include <string>
#include <vector>

#include <etlens/core/file.h>

namespace etlens {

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
