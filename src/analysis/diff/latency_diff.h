// Judges the latency of a method and of its layers, telling the build's share from the machine's.
#pragma once

#include <etlens/analysis/diff/diff.h>
#include <etlens/analysis/diff/graph_changes.h>

namespace etlens {

/// After the warm-up.
constexpr size_t kFewestRunsToTest = 5;

/// `noise` is the fraction by which the machine's speed may differ between the traces. Gives
/// nothing if neither method was traced.
std::optional<LatencyDiff> diff_latency(const MethodOverview& before, const MethodOverview& after,
                                        const NodeMatching& matching, double noise);

/// Puts the times in place of the method's traced total. Its layers keep theirs.
void take_total_from(const TurnTimes& turns, MethodDiff& method);

}  // namespace etlens
