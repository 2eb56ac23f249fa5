// Follows NaNs and infinities from the operator that makes them to the one that ends them.
#pragma once

#include <etlens/analysis/compare/graph_walk.h>
#include <etlens/analysis/compare/suspects.h>

namespace etlens::comparing {

/// Gives the result the birth that it inherits, and confirms those that end here for no good
/// reason.
void inherit_births(const Step& step, Fact& result, NonFiniteCounts counts, Suspects& suspects);

/// A suspect without its place, if the result has a kind of number that no operand had.
std::optional<Suspect> find_birth(const Step& step, const Fact& result, NonFiniteCounts counts,
                                  const Suspects& suspects);

}  // namespace etlens::comparing
