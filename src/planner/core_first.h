// For problems that are too large to search as a whole. Their size is usually decided by a few
// crowded moments, so the search places the items of those, and first fit all the others.
#pragma once

#include <cstddef>
#include <span>

#include <etlens/planner/budget.h>
#include <etlens/planner/problem.h>

namespace etlens::planner {

/// `best`, or a smaller layout. `problem` was made from `buffers`.
Layout improve_core_first(std::span<const Buffer> buffers, const Problem& problem, Layout best,
                          const Goal& goal, Budget& budget, size_t threads);

}  // namespace etlens::planner
