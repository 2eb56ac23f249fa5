#include <algorithm>
#include <limits>

#include <etlens/core/error.h>
#include <etlens/core/progress.h>
#include <etlens/planner/heuristics.h>
#include <etlens/planner/planner.h>
#include <etlens/planner/portfolio.h>
#include <etlens/planner/search.h>
#include <etlens/planner/validator.h>

namespace etlens::planner {
namespace {

constexpr int kQuickRounds = 2;
constexpr int kRoundsBeforeSearch = 6;
constexpr int kRoundsBeforeCoreFirst = 1;

// Budgets grow with the problem, so that a huge one still gets a few passes of first fit.
constexpr uint64_t kQuickSteps = 20'000'000;
constexpr uint64_t kQuickStepsPerItem = 2'000;
constexpr uint64_t kDefaultSteps = 250'000'000;
constexpr uint64_t kDefaultStepsPerItem = 8'000;
constexpr uint64_t kStepsToMeetCapacity = 10'000'000'000;

Budget budget_from(const Options& options, size_t item_count, bool has_capacity_to_meet) {
  uint64_t steps = std::max(has_capacity_to_meet ? kStepsToMeetCapacity : kDefaultSteps,
                            kDefaultStepsPerItem * item_count);
  if (options.time_limit_seconds) steps = std::numeric_limits<uint64_t>::max();
  return Budget(options.steps.value_or(steps), options.time_limit_seconds);
}

/// A buffer without bytes or without a lifetime stays at offset 0.
Plan plan_from(const Layout& layout, const Problem& problem, size_t buffer_count, uint64_t bound) {
  Plan plan{std::vector<uint64_t>(buffer_count), static_cast<uint64_t>(layout.size), bound};
  for (size_t i = 0; i < problem.items.size(); ++i) {
    plan.offsets[problem.items[i].buffer] = layout.offsets[i];
  }
  return plan;
}

}  // namespace

Plan plan_quickly(std::span<const Buffer> buffers) {
  const Problem problem(buffers);
  const Goal goal{static_cast<int64_t>(find_peak(buffers).bytes)};
  Budget budget(std::max(kQuickSteps, kQuickStepsPerItem * problem.items.size()));
  return plan_from(best_greedy_layout(problem, goal, kQuickRounds, budget), problem, buffers.size(),
                   goal.lower_bound);
}

Plan plan(std::span<const Buffer> buffers, const Options& options) {
  const Phase phase("planning " + counted(buffers.size(), "buffer"));
  const Problem problem(buffers);
  Goal goal{static_cast<int64_t>(find_peak(buffers).bytes)};
  if (options.capacity) goal.capacity = std::min<uint64_t>(*options.capacity, kUnreachable);

  const bool can_search = problem.items.size() <= Search::kMaxItems;
  const bool is_hopeless = goal.capacity && *goal.capacity < goal.lower_bound;
  const int rounds = can_search ? kRoundsBeforeSearch : kRoundsBeforeCoreFirst;
  Budget budget = budget_from(options, problem.items.size(), goal.capacity && !is_hopeless);
  Layout layout = best_greedy_layout(problem, goal, rounds, budget);
  if (can_search) {
    layout = improve_by_search(problem, std::move(layout), goal, budget, options.threads);
  } else {
    layout = improve_core_first(buffers, problem, std::move(layout), goal, budget, options.threads);
  }

  Plan result = plan_from(layout, problem, buffers.size(), goal.lower_bound);
  const std::optional<std::string> flaw = find_flaw(buffers, result);
  check_invariant(!flaw, "the planner went wrong: {}", flaw.value_or(""));
  return result;
}

}  // namespace etlens::planner
