// The bytes of some files that nothing has claimed yet. As in Bloaty, the first claim on a byte
// wins, so no byte is counted twice however the claims overlap.
#pragma once

#include <map>
#include <string_view>
#include <vector>

#include <etlens/core/bytes.h>

namespace etlens {

class RangeMap {
 public:
  /// `file` must outlive the map.
  void add_file(const Bytes& file);

  /// Returns how many of these bytes lie in a file and were still free.
  uint64_t claim(const void* start, uint64_t size);

  std::vector<std::string_view> unclaimed() const;

 private:
  std::map<uintptr_t, std::string_view> free_;  // By the address of their end.
};

}  // namespace etlens
