// Compares the outputs of a call with the reference model's, and with those that its files expect.
#pragma once

#include <etlens/analysis/compare/reference/reference_call.h>

namespace etlens::comparing {

/// Whether the files hold anything that the call's outputs should be.
bool has_stored_outputs(const Call& call);

/// An output beyond its tolerance confirms the anomaly that it descends from, and without one is a
/// divergence of its own. `reference` may be null.
void compare_outputs(const Call& call, const std::vector<TrackedValue>& outputs,
                     ReferenceCall* reference, double min_snr_db, const ToleranceChecker& checker,
                     CallResult& result);

}  // namespace etlens::comparing
