// Turns the replay of one call into rows and divergences.
#pragma once

#include <etlens/analysis/compare/calls/build_calls.h>
#include <etlens/analysis/compare/findings/call_result.h>
#include <etlens/analysis/compare/reference/reference_call.h>

namespace etlens::comparing {

/// `counterpart` may be null. The results lack the number of their call.
CallResult compare_call(BuildCalls& build, const Call& call, ReferenceCall* reference_call,
                        Evaluator& evaluator);

}  // namespace etlens::comparing
