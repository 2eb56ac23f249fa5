// Where the parts of a file's own structure lie: its header and its tables, but not the weights and
// blobs to which they point. Regions may overlap, and in a damaged file run past its end.
#pragma once

#include <functional>
#include <string_view>

#include <etlens/core/bytes.h>

namespace etlens {

struct Region {
  std::string_view kind;    // "instructions".
  std::string_view method;  // Empty for what serves the whole file.
  const void* start = nullptr;
  uint64_t size = 0;
};

using VisitRegion = std::function<void(const Region&)>;

void visit_pte_regions(const Bytes& file, const VisitRegion& visit);
void visit_ptd_regions(const Bytes& file, const VisitRegion& visit);

/// With the data of its test cases, and without the program inside it.
void visit_bpte_regions(const Bytes& file, const VisitRegion& visit);

}  // namespace etlens
