#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include <etlens/planner/heuristics.h>

namespace etlens::planner {
namespace {

constexpr uint64_t kStepsPerProbe = 3;

struct Extent {
  int64_t begin = 0;
  int64_t end = 0;
};

/// Ascending, and merged where they touch, so that a tight stack of any height is one extent.
using Extents = std::vector<Extent>;

/// False if it was all there already.
bool add_extent(Extents& extents, Extent added) {
  const auto first = std::partition_point(extents.begin(), extents.end(),
                                          [&](const Extent& x) { return x.end < added.begin; });
  if (first == extents.end() || first->begin > added.end) {
    extents.insert(first, added);
    return true;
  }
  if (first->begin <= added.begin && first->end >= added.end) return false;
  auto last = first + 1;
  while (last != extents.end() && last->begin <= added.end) ++last;
  *first = {std::min(first->begin, added.begin), std::max((last - 1)->end, added.end)};
  extents.erase(first + 1, last);
  return true;
}

/// The bytes that are taken, in a segment tree over the sections. A lifetime meets only a few of
/// its nodes, however many items it overlaps.
class Occupancy {
 public:
  explicit Occupancy(const Problem& problem)
      : problem_(&problem),
        leaves_(std::bit_ceil(problem.loads.size())),
        throughout_(2 * leaves_),
        at_some_time_(2 * leaves_) {}

  /// The work done since the last call.
  uint64_t take_steps() { return kStepsPerProbe * std::exchange(probes_, 0); }

  int64_t lowest_gap_for(const Item& item) {
    gather_obstacles(item);
    int64_t offset = 0;
    // Go round the lists until all of them in a row leave the offset alone.
    for (size_t i = 0, content = 0; content < obstacles_.size(); ++content, ++probes_) {
      auto& [next, end] = obstacles_[i];
      for (; next != end && next->begin < offset + item.size; ++next, ++probes_) {
        if (next->end <= offset) continue;
        offset = item.aligned(next->end);
        content = 0;
      }
      if (++i == obstacles_.size()) i = 0;
    }
    return offset;
  }

  void take(const Item& item, int64_t offset) {
    const Extent extent{offset, offset + item.size};
    if (item.scope != 0) {
      in_branches_.emplace_back(&item, extent);
      return;
    }
    for_each_node_of(item, [&](size_t node) {
      add_extent(throughout_[node], extent);
      while (node > 0 && add_extent(at_some_time_[node], extent)) node /= 2;
    });
  }

 private:
  template <class Visit>
  void for_each_node_of(const Item& item, Visit visit) const {
    for (size_t left = leaves_ + item.begin, right = leaves_ + item.end; left < right;
         left /= 2, right /= 2) {
      if (left % 2 == 1) visit(left++);
      if (right % 2 == 1) visit(--right);
    }
  }

  void gather_obstacles(const Item& item) {
    obstacles_.clear();
    const auto gather = [&](const Extents& extents) {
      if (!extents.empty()) obstacles_.emplace_back(extents.begin(), extents.end());
    };
    for (size_t left = (leaves_ + item.begin) / 2, right = (leaves_ + item.end - 1) / 2; left > 0;
         left /= 2, right /= 2) {
      gather(throughout_[left]);
      if (right != left) gather(throughout_[right]);
    }
    for_each_node_of(item, [&](size_t node) { gather(at_some_time_[node]); });

    of_branches_.clear();
    for (const auto& [other, extent] : in_branches_) {
      if (problem_->conflict(item, *other)) add_extent(of_branches_, extent);
    }
    gather(of_branches_);
    probes_ += in_branches_.size() + kProbesPerLevel * std::bit_width(leaves_);
  }

  static constexpr uint64_t kProbesPerLevel = 16;

  const Problem* problem_;
  size_t leaves_;
  std::vector<Extents> throughout_;
  std::vector<Extents> at_some_time_;  // Of the node's own items, and of those below it.
  std::vector<std::pair<const Item*, Extent>> in_branches_;  // These do not block everything.
  Extents of_branches_;
  std::vector<std::pair<Extents::const_iterator, Extents::const_iterator>> obstacles_;
  uint64_t probes_ = 0;
};

// Puts each item, in the given order, into the lowest gap that it fits. Gives up
// if the budget runs out.
std::optional<Layout> first_fit(const Problem& problem, const std::vector<uint32_t>& order,
                                Budget& budget) {
  Layout layout{std::vector<int64_t>(problem.items.size())};
  Occupancy occupancy(problem);
  for (const uint32_t i : order) {
    if (budget.is_exhausted()) return std::nullopt;
    const Item& item = problem.items[i];
    layout.offsets[i] = occupancy.lowest_gap_for(item);
    occupancy.take(item, layout.offsets[i]);
    layout.size = std::max(layout.size, layout.offsets[i] + item.size);
    budget.spend(occupancy.take_steps());
  }
  return layout;
}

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

// Fills the lowest stretch of the skyline with the first item that lies within it, again and
// again. It never looks for gaps, so it takes O(n log n) however many items are alive at once.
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

/// Larger keys are placed first.
using GreedyKey = std::pair<double, double>;
using GreedyKeyOf = GreedyKey (*)(const Item&);

constexpr std::array<GreedyKeyOf, 4> kGreedyKeys = {
    [](const Item& x) { return GreedyKey(x.pressure, x.size); },
    [](const Item& x) { return GreedyKey(x.size, x.duration); },
    [](const Item& x) { return GreedyKey(x.duration, x.size); },
    [](const Item& x) { return GreedyKey(x.size * std::sqrt(x.duration), x.duration); },
};

std::vector<uint32_t> ordered_by(GreedyKeyOf key_of, const std::vector<Item>& items) {
  std::vector<GreedyKey> keys(items.size());
  std::ranges::transform(items, keys.begin(), key_of);
  std::vector<uint32_t> order(items.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](uint32_t i) { return keys[i]; });
  return order;
}

}  // namespace

std::vector<uint32_t> most_pressed_first(const Problem& problem) {
  return ordered_by(kGreedyKeys[0], problem.items);
}

bool try_order(const Problem& problem, const Goal& goal, std::vector<uint32_t>& order, Layout& best,
               Budget& budget) {
  std::optional<Layout> layout = first_fit(problem, order, budget);
  if (!layout) return false;
  std::stable_partition(order.begin(), order.end(), [&](uint32_t i) {
    return layout->offsets[i] + problem.items[i].size > goal.lower_bound;
  });
  if (layout->size < best.size) best = std::move(*layout);
  return true;
}

Layout best_greedy_layout(const Problem& problem, const Goal& goal, int rounds, Budget& budget) {
  Layout best = fill_skyline(problem);
  std::array<std::vector<uint32_t>, kGreedyKeys.size()> orders;
  for (int round = 0; round < rounds; ++round) {
    for (size_t k = 0; k < orders.size(); ++k) {
      if (best.size <= goal.lower_bound) return best;
      if (round == 0) orders[k] = ordered_by(kGreedyKeys[k], problem.items);
      if (!try_order(problem, goal, orders[k], best, budget)) return best;
    }
    if (goal.is_met_by(best)) break;
  }
  return best;
}

}  // namespace etlens::planner
