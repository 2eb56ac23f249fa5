// Runs many short attempts of the search, because a search that starts badly rarely recovers.
#pragma once

#include <cstddef>
#include <span>

#include <etlens/planner/problem.h>

namespace etlens::planner {

/// `best`, or a smaller layout. Two searches run side by side, and each gets the whole budget.
Layout improve_by_search(const Problem& problem, Layout best, const Goal& goal,
                         const Budget& budget, size_t threads);

/// For problems that are too large to search as a whole. Their size is usually decided by a few
/// crowded moments, so the search places the items of those (the core), and first fit all others.
/// Returns `best`, or a smaller layout. `problem` was made from `buffers`.
Layout improve_core_first(std::span<const Buffer> buffers, const Problem& problem, Layout best,
                          const Goal& goal, Budget& budget, size_t threads);

}  // namespace etlens::planner
