// Turns the replay of one call into rows and divergences.
#pragma once

#include <etlens/analysis/compare/build_calls.h>
#include <etlens/analysis/compare/counterpart.h>
#include <etlens/analysis/compare/ledger.h>

namespace etlens::comparing {

/// `counterpart` may be null. The results lack the number of their call.
CallResult compare_call(BuildCalls& build, const Call& call, Counterpart* counterpart,
                        Evaluator& evaluator);

}  // namespace etlens::comparing
