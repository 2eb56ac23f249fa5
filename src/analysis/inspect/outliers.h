// Finds the layers that are slow in one group of traces. docs/inspect.md has the thresholds.
#pragma once

#include <etlens/analysis/inspect/trace_groups.h>

namespace etlens {

// With less, neither noise nor a group's overall speed can be told.
constexpr size_t kFewestCallsForOutliers = 3;
constexpr size_t kFewestLayersForOutliers = 3;

/// Sets the method's `outliers` and `judged_groups`.
void find_outliers(GroupedMethod& method);

}  // namespace etlens
