#include <algorithm>
#include <bit>
#include <limits>
#include <map>
#include <optional>
#include <set>

#include <etlens/planner/skyline.h>

namespace etlens::planner {
namespace {

/// The unplaced items, in a tree whose nodes hold the earliest end below them.
class WaitingItems {
 public:
  explicit WaitingItems(const std::vector<Item>& items)
      : items_(items), leaves_(std::bit_ceil(items.size() + 1)), ends_(2 * leaves_, kNone) {
    for (size_t i = 0; i < items.size(); ++i) set_end(i, items[i].end);
  }

  bool empty() const { return ends_[1] == kNone; }

  std::optional<size_t> take_first_within(uint32_t begin, uint32_t end) {
    const auto first = std::partition_point(items_.begin(), items_.end(),
                                            [&](const Item& item) { return item.begin < begin; });
    size_t node = leaves_ + (first - items_.begin());
    while (ends_[node] > end) {
      while (node % 2 == 1) node /= 2;
      if (node == 0) return std::nullopt;
      ++node;
    }
    while (node < leaves_) node = ends_[2 * node] <= end ? 2 * node : 2 * node + 1;
    set_end(node - leaves_, kNone);
    return node - leaves_;
  }

 private:
  static constexpr uint32_t kNone = std::numeric_limits<uint32_t>::max();

  void set_end(size_t item, uint32_t end) {
    ends_[leaves_ + item] = end;
    for (size_t node = (leaves_ + item) / 2; node > 0; node /= 2) {
      ends_[node] = std::min(ends_[2 * node], ends_[2 * node + 1]);
    }
  }

  const std::vector<Item>& items_;
  size_t leaves_;
  std::vector<uint32_t> ends_;
};

/// The top of all that is placed, as level stretches of sections.
class Skyline {
 public:
  struct Stretch {
    uint32_t begin = 0;
    uint32_t end = 0;
    int64_t height = 0;
  };

  explicit Skyline(uint32_t section_count) {
    start_stretch(0, 0);
    start_stretch(section_count, kUnreachable);
  }

  Stretch lowest() const {
    const auto [height, begin] = *by_height_.begin();
    return {begin, heights_.upper_bound(begin)->first, height};
  }

  /// Lifts the sections from `begin` to `end`, which lie within `stretch`.
  void lift(const Stretch& stretch, uint32_t begin, uint32_t end, int64_t height) {
    if (end < stretch.end) start_stretch(end, stretch.height);
    join_with_left(begin);
    if (begin == 0 || height_before(begin) != height) start_stretch(begin, height);
    if (heights_.at(end) == height) join_with_left(end);
  }

  int64_t lower_wall_of(const Stretch& stretch) const {
    const int64_t right = heights_.at(stretch.end);
    return stretch.begin == 0 ? right : std::min(height_before(stretch.begin), right);
  }

 private:
  int64_t height_before(uint32_t section) const {
    return std::prev(heights_.lower_bound(section))->second;
  }

  void start_stretch(uint32_t begin, int64_t height) {
    heights_.emplace(begin, height);
    by_height_.emplace(height, begin);
  }

  void join_with_left(uint32_t begin) {
    if (const auto node = heights_.extract(begin)) by_height_.erase({node.mapped(), begin});
  }

  std::map<uint32_t, int64_t> heights_;  // By the section at which each stretch begins.
  std::set<std::pair<int64_t, uint32_t>> by_height_;
};

}  // namespace

Layout fill_skyline(const Problem& problem) {
  Layout layout{std::vector<int64_t>(problem.items.size())};
  Skyline skyline(problem.loads.size());
  for (WaitingItems waiting(problem.items); !waiting.empty();) {
    const Skyline::Stretch stretch = skyline.lowest();
    if (const std::optional<size_t> i = waiting.take_first_within(stretch.begin, stretch.end)) {
      const Item& item = problem.items[*i];
      layout.offsets[*i] = item.aligned(stretch.height);
      const int64_t top = layout.offsets[*i] + item.size;
      skyline.lift(stretch, item.begin, item.end, top);
      layout.size = std::max(layout.size, top);
    } else {
      skyline.lift(stretch, stretch.begin, stretch.end, skyline.lower_wall_of(stretch));
    }
  }
  return layout;
}

}  // namespace etlens::planner
