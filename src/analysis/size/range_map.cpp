#include <algorithm>

#include <etlens/analysis/size/range_map.h>

namespace etlens {

void RangeMap::add_file(const Bytes& file) {
  free_.emplace(reinterpret_cast<uintptr_t>(file.data()) + file.size(), file.text());
}

uint64_t RangeMap::claim(const void* start, uint64_t size) {
  const auto first = reinterpret_cast<uintptr_t>(start);
  const uintptr_t last = first + size;
  uint64_t claimed = 0;
  for (auto range = free_.upper_bound(first); size > 0 && range != free_.end();) {
    const auto [end, bytes] = *range;
    const uintptr_t begin = end - bytes.size();
    if (begin >= last) break;
    claimed += std::min(end, last) - std::max(begin, first);
    if (begin < first) free_.emplace_hint(range, first, bytes.substr(0, first - begin));
    if (end > last) {
      range->second = bytes.substr(last - begin);
      break;
    }
    range = free_.erase(range);
  }
  return claimed;
}

std::vector<std::string_view> RangeMap::unclaimed() const {
  std::vector<std::string_view> ranges;
  ranges.reserve(free_.size());
  for (const auto& [end, bytes] : free_) ranges.push_back(bytes);
  return ranges;
}

}  // namespace etlens
