// Runs many short attempts of the search, because a search that starts badly rarely recovers.
#pragma once

#include <cstddef>

#include <etlens/planner/budget.h>
#include <etlens/planner/problem.h>

namespace etlens::planner {

/// `best`, or a smaller layout. Two searches run side by side, and each gets the whole budget.
Layout improve_by_search(const Problem& problem, Layout best, const Goal& goal,
                         const Budget& budget, size_t threads);

}  // namespace etlens::planner
