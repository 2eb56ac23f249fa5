#include <algorithm>

#include <etlens/planner/core_first.h>
#include <etlens/planner/heuristics.h>
#include <etlens/planner/portfolio.h>
#include <etlens/planner/search.h>

namespace etlens::planner {
namespace {

constexpr size_t kCoreGrowth = 500;  // Items in each round.
constexpr int kCoreGreedyRounds = 2;
constexpr uint64_t kCoreSteps = 50'000'000;

/// In this order, first fit puts no item higher than the search did.
void sort_by_searched_offset(std::span<uint32_t> core, std::span<const Buffer> buffers,
                             const Problem& problem, int64_t bound, Budget budget, size_t threads) {
  std::vector<Buffer> core_buffers;
  core_buffers.reserve(core.size());
  for (const uint32_t i : core) core_buffers.push_back(buffers[problem.items[i].buffer]);
  const Problem core_problem(core_buffers);
  Layout layout = best_greedy_layout(core_problem, {bound}, kCoreGreedyRounds, budget);
  layout = improve_by_search(core_problem, std::move(layout), {bound}, budget, threads);

  std::vector<std::pair<int64_t, uint32_t>> by_offset;
  for (size_t i = 0; i < core.size(); ++i) {
    by_offset.emplace_back(layout.offsets[i], core[core_problem.items[i].buffer]);
  }
  std::sort(by_offset.begin(), by_offset.end());
  for (size_t i = 0; i < core.size(); ++i) core[i] = by_offset[i].second;
}

}  // namespace

Layout improve_core_first(std::span<const Buffer> buffers, const Problem& problem, Layout best,
                          const Goal& goal, Budget& budget, size_t threads) {
  std::vector<uint32_t> order = most_pressed_first(problem);
  const size_t largest_core = std::min(order.size(), Search::kMaxItems);
  for (size_t size = kCoreGrowth; size <= largest_core; size += kCoreGrowth) {
    if (goal.is_met_by(best) || budget.is_exhausted()) break;
    sort_by_searched_offset({order.data(), size}, buffers, problem, goal.lower_bound,
                            budget.with_steps(kCoreSteps), threads);
    budget.spend(kCoreSteps);
    if (!try_order(problem, goal, order, best, budget)) break;
  }
  return best;
}

}  // namespace etlens::planner
