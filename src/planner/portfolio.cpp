#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <exception>
#include <random>

#include <etlens/core/progress.h>
#include <etlens/core/text.h>
#include <etlens/core/thread_pool.h>
#include <etlens/planner/heuristics.h>
#include <etlens/planner/portfolio.h>
#include <etlens/planner/search.h>

namespace etlens::planner {
namespace {

constexpr size_t kLanes = 2;
constexpr uint64_t kStepsPerTurn = 10'000'000;  // Between turns, the lanes share what they know.
constexpr uint64_t kNodesPerItem = 3;           // In the shortest attempt.
constexpr double kPriorityNoise = 1.8;          // The largest factor by which a priority grows.

using PriorityOf = double (*)(const Item&);

constexpr std::array<PriorityOf, 4> kPriorities = {
    [](const Item& x) { return x.duration * x.size; },
    [](const Item& x) { return x.duration * x.pressure * x.pressure; },
    [](const Item& x) { return (x.end - x.begin) * std::sqrt(std::sqrt(x.size)); },
    [](const Item& x) { return x.duration; },
};

/// Luby's 1 1 2 1 1 2 4 1 1 2 ..., which gives each doubling of the length an equal share.
uint64_t attempt_length(uint64_t number) {
  while (!std::has_single_bit(number + 1)) number -= std::bit_floor(number) - 1;
  return (number + 1) / 2;
}

/// The smallest layout has a size from `least_possible` to `best.size`.
struct Bounds {
  Layout best;
  int64_t least_possible = 0;

  bool settles(const Goal& goal) const {
    return best.size <= least_possible ||
           (goal.capacity && (best.size <= *goal.capacity || *goal.capacity < least_possible));
  }
};

/// One search and its series of attempts. What it does depends on no other thread's timing.
class Lane {
 public:
  Lane(const Problem& problem, const Goal& goal, const Budget& budget, size_t number)
      : problem_(problem),
        goal_(goal),
        search_(problem, budget),
        number_(number),
        random_(number) {}

  bool is_exhausted() const { return search_.budget().is_exhausted(); }

  Bounds take_turn(Bounds known, uint64_t until_steps) {
    while (!known.settles(goal_) && !is_exhausted() && search_.budget().spent() < until_steps) {
      ++attempts_;
      const int64_t capacity = next_capacity(known);
      const uint64_t nodes = kNodesPerItem * problem_.items.size() * attempt_length(attempts_);
      Search::Outcome outcome = search_.run({capacity, nodes, next_priorities()});
      if (outcome.layout) known.best = std::move(*outcome.layout);
      if (outcome.is_impossible) known.least_possible = capacity + problem_.granule;
    }
    return known;
  }

 private:
  /// The first lane aims at the bound, where pruning is strongest, and halfway there. The second
  /// takes smaller steps down from the best layout, in case the bound is out of reach.
  int64_t next_capacity(const Bounds& known) const {
    const int64_t granule = problem_.granule;
    if (goal_.capacity) return *goal_.capacity / granule * granule;
    const int64_t gap = (known.best.size - known.least_possible) / granule;
    const uint64_t halvings = number_ == 0 ? (attempts_ % 3 == 0 ? 1 : 0) : 1 + (attempts_ - 1) % 3;
    return known.best.size - std::max<int64_t>(gap >> halvings, 1) * granule;
  }

  std::vector<double> next_priorities() {
    const PriorityOf priority_of = kPriorities[(attempts_ - 1 + 2 * number_) % kPriorities.size()];
    const double noise = attempts_ <= kPriorities.size() / kLanes ? 0 : kPriorityNoise - 1;
    std::vector<double> priorities;
    priorities.reserve(problem_.items.size());
    for (const Item& item : problem_.items) {
      // The standard fixes an engine's numbers, but not a distribution's.
      const double chance = static_cast<double>(random_()) / std::mt19937::max();
      priorities.push_back(priority_of(item) * (1 + noise * chance));
    }
    return priorities;
  }

  const Problem& problem_;
  const Goal& goal_;
  Search search_;
  size_t number_;
  std::mt19937 random_;
  uint64_t attempts_ = 0;
};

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
  std::ranges::sort(by_offset);
  for (size_t i = 0; i < core.size(); ++i) core[i] = by_offset[i].second;
}

}  // namespace

Layout improve_by_search(const Problem& problem, Layout best, const Goal& goal,
                         const Budget& budget, size_t threads) {
  Bounds known{std::move(best), goal.lower_bound};
  if (known.settles(goal)) return std::move(known.best);

  std::array<Lane, kLanes> lanes = {Lane(problem, goal, budget, 0), Lane(problem, goal, budget, 1)};
  ThreadPool pool(std::clamp<size_t>(threads, 1, kLanes));
  uint64_t until_steps = budget.spent();
  while (!known.settles(goal) && !std::ranges::all_of(lanes, &Lane::is_exhausted)) {
    const Phase phase(format("searching below {} bytes, bound {}", with_commas(known.best.size),
                             with_commas(known.least_possible)));
    until_steps += kStepsPerTurn;
    std::array<Bounds, kLanes> results;
    std::array<std::exception_ptr, kLanes> failures;
    pool.run(kLanes, [&](size_t lane, size_t) {
      try {
        results[lane] = lanes[lane].take_turn(known, until_steps);
      } catch (...) {
        failures[lane] = std::current_exception();
      }
    });
    for (size_t lane = 0; lane < kLanes; ++lane) {
      if (failures[lane]) std::rethrow_exception(failures[lane]);
      if (results[lane].best.size < known.best.size) known.best = std::move(results[lane].best);
      known.least_possible = std::max(known.least_possible, results[lane].least_possible);
    }
  }
  return std::move(known.best);
}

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
