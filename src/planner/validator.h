// Checks a plan. It shares no code with what made the plan.
#pragma once

#include <optional>
#include <span>
#include <string>

#include <etlens/planner/planner.h>

namespace etlens::planner {

/// What is wrong with the plan, if anything: a buffer that is misaligned, that ends beyond
/// `plan.size`, or that shares bytes with another while both are alive.
std::optional<std::string> find_flaw(std::span<const Buffer> buffers, const Plan& plan);

}  // namespace etlens::planner
