// Follows NaNs and infinities from the operator that makes them to the one that consumes them.
#pragma once

#include <etlens/analysis/compare/findings/call_result.h>

namespace etlens::comparing {

/// Notes which anomaly the result's NaNs or infinities come from. If an operand's vanish in this
/// step, and the step is no guard such as `where`, they have spoilt the result, and are confirmed.
void propagate_non_finite(const Step& step, TrackedValue& result, NonFiniteCounts counts,
                          Anomalies& anomalies);

/// An anomaly, if the result has NaNs or infinities that no operand had.
std::optional<Anomaly> find_new_non_finite(const Step& step, const TrackedValue& result,
                                           NonFiniteCounts counts, const Anomalies& anomalies);

}  // namespace etlens::comparing
