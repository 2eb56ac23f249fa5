// Holds the outputs of a call against the counterpart's, and against those that its files expect.
#pragma once

#include <etlens/analysis/compare/build_calls.h>
#include <etlens/analysis/compare/counterpart.h>
#include <etlens/analysis/compare/ledger.h>

namespace etlens::comparing {

struct EndedCall {
  const Call& call;
  const std::vector<Fact>& outputs;
  double sound_db = 0;  // As `sound_agreement_db` gives it.
};

/// Whether the files hold anything that the call's outputs should be.
bool has_stored_outputs(const Call& call);

/// An output beyond its tolerance confirms the suspect that it descends from, and without one is a
/// divergence of its own. `counterpart` may be null.
void compare_outputs(const EndedCall& ended, Counterpart* counterpart, const Judge& judge,
                     Ledger& ledger);

}  // namespace etlens::comparing
