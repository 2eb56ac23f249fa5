// Says what to fix in a model, and what that would be worth. docs/doctor.md has the thresholds.
#pragma once

#include <etlens/analysis/overview/overview.h>

namespace etlens {

/// `overview` is of the files in `build`, of which any may be missing, and perhaps of `exported`.
Diagnosis diagnose(const Overview& overview, const Build& build, const Model* exported = nullptr);

}  // namespace etlens
