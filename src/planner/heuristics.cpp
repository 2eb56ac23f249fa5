#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include <etlens/planner/first_fit.h>
#include <etlens/planner/heuristics.h>
#include <etlens/planner/skyline.h>

namespace etlens::planner {
namespace {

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
  std::transform(items.begin(), items.end(), keys.begin(), key_of);
  std::vector<uint32_t> order(items.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](uint32_t a, uint32_t b) { return keys[a] > keys[b]; });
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
