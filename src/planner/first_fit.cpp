#include <algorithm>
#include <bit>
#include <utility>

#include <etlens/planner/first_fit.h>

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

}  // namespace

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

}  // namespace etlens::planner
