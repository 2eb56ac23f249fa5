#include <algorithm>
#include <iterator>
#include <numeric>
#include <tuple>

#include <etlens/core/error.h>
#include <etlens/planner/problem.h>

namespace etlens::planner {
namespace {

bool precedes(const Buffer& a, const Buffer& b) {
  const auto key = [](const Buffer& x) { return std::tie(x.lower, x.upper, x.size, x.alignment); };
  if (key(a) != key(b)) return key(a) < key(b);
  return std::lexicographical_compare(
      a.branches.begin(), a.branches.end(), b.branches.begin(), b.branches.end(),
      [](Branch x, Branch y) { return std::tie(x.choice, x.side) < std::tie(y.choice, y.side); });
}

std::vector<uint32_t> sorted_buffers_with_bytes(std::span<const Buffer> buffers) {
  std::vector<uint32_t> order;
  uint64_t room = kUnreachable;
  for (uint32_t i = 0; i < buffers.size(); ++i) {
    const Buffer& buffer = buffers[i];
    require(buffer.alignment > 0, "buffer {} has alignment 0, but the least is 1", i);
    if (buffer.size == 0 || buffer.lower >= buffer.upper) continue;
    require(buffer.size < room && buffer.alignment < room - buffer.size,
            "the buffers add up to more than 2^61 bytes, which is the most that can be planned");
    room -= buffer.size + buffer.alignment;
    order.push_back(i);
  }
  std::ranges::stable_sort(
      order, precedes, [&](uint32_t i) -> auto& { return buffers[i]; });
  return order;
}

/// Returns the count of sections.
size_t add_items(std::span<const Buffer> buffers, Problem& problem) {
  const std::vector<uint32_t> order = sorted_buffers_with_bytes(buffers);
  std::vector<int64_t> deaths;
  deaths.reserve(order.size());
  for (const uint32_t i : order) deaths.push_back(buffers[i].upper);
  std::ranges::sort(deaths);

  std::vector<int64_t> starts;  // Of each section: the first birth after a death.
  auto next_death = deaths.begin();
  for (const uint32_t i : order) {
    const Buffer& buffer = buffers[i];
    if (starts.empty() || *next_death <= buffer.lower) starts.push_back(buffer.lower);
    while (*next_death <= buffer.lower) ++next_death;
    problem.items.push_back({.begin = static_cast<uint32_t>(starts.size() - 1),
                             .size = static_cast<int64_t>(buffer.size),
                             .alignment = static_cast<int64_t>(buffer.alignment),
                             .scope = problem.scopes.scope_of(i),
                             .buffer = i,
                             .duration = static_cast<double>(static_cast<uint64_t>(buffer.upper) -
                                                             static_cast<uint64_t>(buffer.lower))});
  }
  for (Item& item : problem.items) {
    const int64_t upper = buffers[item.buffer].upper;
    item.end = std::lower_bound(starts.begin(), starts.end(), upper) - starts.begin();
  }
  return starts.size();
}

/// Of items that overlap in time but exclude each other, only the larger counts.
void add_loads(Problem& problem, size_t section_count) {
  std::vector<Item*> in_branches;
  for (Item& item : problem.items) {
    item.load = item.size;
    if (item.scope != 0) in_branches.push_back(&item);
  }
  std::ranges::stable_sort(in_branches, std::greater(), &Item::size);
  for (auto item = in_branches.begin(); item != in_branches.end(); ++item) {
    const auto excludes_it = [&](const Item* other) {
      return other->load > 0 && other->overlaps(**item) && !problem.conflict(*other, **item);
    };
    if (std::any_of(in_branches.begin(), item, excludes_it)) (*item)->load = 0;
  }

  std::vector<int64_t> changes(section_count + 1);
  for (const Item& item : problem.items) {
    changes[item.begin] += item.load;
    changes[item.end] -= item.load;
  }
  std::partial_sum(changes.begin(), changes.end() - 1, std::back_inserter(problem.loads));
}

void add_pressures(Problem& problem) {
  const std::vector<int64_t>& loads = problem.loads;
  // The sections from `section` on whose load tops all between, the nearest last.
  std::vector<uint32_t> summits;
  uint32_t section = loads.size();
  for (size_t i = problem.items.size(); i-- > 0;) {
    Item& item = problem.items[i];
    while (section > item.begin) {
      --section;
      while (!summits.empty() && loads[summits.back()] <= loads[section]) summits.pop_back();
      summits.push_back(section);
    }
    item.pressure = loads[*std::partition_point(
        summits.begin(), summits.end(), [&](uint32_t summit) { return summit >= item.end; })];
  }
}

/// Rounding a multiple of the result up to any item's alignment gives another multiple.
int64_t granule_of(const std::vector<Item>& items) {
  int64_t granule = 0;
  for (const Item& item : items) granule = std::gcd(granule, item.size);
  const auto keeps_multiples = [&](const Item& item) {
    return granule % item.alignment == 0 || item.alignment % granule == 0;
  };
  return granule > 0 && std::ranges::all_of(items, keeps_multiples) ? granule : 1;
}

}  // namespace

Problem::Problem(std::span<const Buffer> buffers) : scopes(buffers) {
  const size_t section_count = add_items(buffers, *this);
  add_loads(*this, section_count);
  add_pressures(*this);
  granule = granule_of(items);
}

}  // namespace etlens::planner
