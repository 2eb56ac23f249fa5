// The greedy step that every heuristic shares.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <etlens/planner/budget.h>
#include <etlens/planner/problem.h>

namespace etlens::planner {

/// Puts each item, in the given order, into the lowest gap that it fits. Gives up
/// if the budget runs out.
std::optional<Layout> first_fit(const Problem& problem, const std::vector<uint32_t>& order,
                                Budget& budget);

}  // namespace etlens::planner
