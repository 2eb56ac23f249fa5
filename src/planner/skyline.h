#pragma once

#include <etlens/planner/problem.h>

namespace etlens::planner {

/// Fills the lowest stretch of the skyline with the first item that lies within it, again and
/// again. It never looks for gaps, so it takes O(n log n) however many items are alive at once.
Layout fill_skyline(const Problem& problem);

}  // namespace etlens::planner
