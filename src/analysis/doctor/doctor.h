// Says what to fix in a model, and what that would be worth. docs/doctor.md has the thresholds.
#pragma once

#include <etlens/analysis/annotate/model_overview.h>
#include <etlens/analysis/doctor/diagnosis.h>

namespace etlens {

/// `overview` is of the files in `build`, of which any may be missing, and perhaps of `exported`.
Diagnosis diagnose(const ModelOverview& overview, const Build& build,
                   const Model* exported = nullptr);

}  // namespace etlens
