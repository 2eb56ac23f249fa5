// Holds the outputs of a call against the counterpart's, and against those that its files expect.
#pragma once

#include <etlens/analysis/compare/build_calls.h>
#include <etlens/analysis/compare/counterpart.h>
#include <etlens/analysis/compare/ledger.h>

namespace etlens::comparing {

struct EndedCall {
  const Call& call;
  const std::vector<Fact>& outputs;
  double sound_db = 0;         // As `sound_agreement_db` gives it.
  bool is_repeatable = false;  // Each operator could be evaluated, and none had a tie.
};

/// Also confirms the suspects that prove to have harmed an output. `counterpart` may be null.
void compare_outputs(const EndedCall& ended, Counterpart* counterpart, const Judge& judge,
                     Ledger& ledger);

}  // namespace etlens::comparing
