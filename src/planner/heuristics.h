#pragma once

#include <etlens/planner/budget.h>
#include <etlens/planner/problem.h>

namespace etlens::planner {

/// First fit in several orders. After each round, the items that ended up above the bound move to
/// the front of their order. Stops at the goal, and makes one pass even on an exhausted budget.
Layout best_greedy_layout(const Problem& problem, const Goal& goal, int rounds, Budget& budget);

}  // namespace etlens::planner
