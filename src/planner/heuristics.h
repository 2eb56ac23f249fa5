#pragma once

#include <etlens/planner/budget.h>
#include <etlens/planner/problem.h>

namespace etlens::planner {

/// The skyline heuristic, which needs no budget, and then first fit in several orders. After each
/// round, the items that ended up above the bound move to the front of their order.
Layout best_greedy_layout(const Problem& problem, const Goal& goal, int rounds, Budget& budget);

}  // namespace etlens::planner
