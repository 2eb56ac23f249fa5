// Follows NaNs and infinities from the operator that makes them to the one that ends them.
#pragma once

#include <etlens/analysis/compare/findings/anomaly.h>
#include <etlens/analysis/compare/graph_walk.h>

namespace etlens::comparing {

/// Gives the result the birth that it inherits, and confirms those that end here for no good
/// reason.
void propagate_non_finite(const Step& step, TrackedValue& result, NonFiniteCounts counts,
                          Anomalies& anomalies);

/// A suspect without its place, if the result has a kind of number that no operand had.
std::optional<Anomaly> find_new_non_finite(const Step& step, const TrackedValue& result,
                                           NonFiniteCounts counts, const Anomalies& anomalies);

}  // namespace etlens::comparing
