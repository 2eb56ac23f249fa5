// Holds the outputs of a call against the counterpart's, and against those that its files expect.
#pragma once

#include <etlens/analysis/compare/calls/build_calls.h>
#include <etlens/analysis/compare/findings/call_result.h>
#include <etlens/analysis/compare/reference/reference_call.h>

namespace etlens::comparing {

struct EndedCall {
  const Call& call;
  const std::vector<TrackedValue>& outputs;
  double min_snr_db = 0;  // As `sound_agreement_db` gives it.
};

/// Whether the files hold anything that the call's outputs should be.
bool has_stored_outputs(const Call& call);

/// An output beyond its tolerance confirms the suspect that it descends from, and without one is a
/// divergence of its own. `counterpart` may be null.
void compare_outputs(const EndedCall& ended, ReferenceCall* reference_call,
                     const ToleranceChecker& checker, CallResultBuilder& builder);

}  // namespace etlens::comparing
