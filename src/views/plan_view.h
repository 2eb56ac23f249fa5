// What `plan` reports.
#pragma once

#include <etlens/analysis/memory/memory_plan.h>
#include <etlens/views/table.h>

namespace etlens {

std::string plan_text(const std::vector<MethodPlan>& methods, const Terminal& terminal);
std::string plan_json(const std::vector<MethodPlan>& methods);

/// A row for each tensor that is alive at a peak.
Table plan_table(const std::vector<MethodPlan>& methods);

}  // namespace etlens
