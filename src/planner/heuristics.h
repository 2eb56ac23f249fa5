// Greedy layouts: first fit in several orders, and a skyline.
#pragma once

#include <cstdint>
#include <vector>

#include <etlens/planner/problem.h>

namespace etlens::planner {

/// The items of the most crowded sections first, and among those the largest.
std::vector<uint32_t> most_pressed_first(const Problem& problem);

/// One pass of first fit, which replaces `best` if it is smaller. The items that ended up above the
/// bound move to the front of `order`, for the next. False if the budget ran out.
bool try_order(const Problem& problem, const Goal& goal, std::vector<uint32_t>& order, Layout& best,
               Budget& budget);

/// The skyline heuristic, which needs no budget, and then rounds of first fit in several orders.
Layout best_greedy_layout(const Problem& problem, const Goal& goal, int rounds, Budget& budget);

}  // namespace etlens::planner
