// Turns the replay of one call into rows and divergences.
#pragma once

#include <etlens/analysis/compare/reference/reference_call.h>

namespace etlens::comparing {

/// `reference` may be null. The results lack the number of their call.
CallResult compare_call(BuildCalls& build, const Call& call, ReferenceCall* reference);

}  // namespace etlens::comparing
