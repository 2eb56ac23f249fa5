#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include <etlens/core/bytes.h>

namespace etlens {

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

}  // namespace etlens
