// Gives each result its reference value: the reference model's where the node is paired, and
// otherwise what the operator makes of its operands' reference values.
#pragma once

#include <etlens/analysis/compare/reference/reference_call.h>

namespace etlens::comparing {

/// Sets each result's propagated state, but for its noise and its non-finite source. `paired` are
/// the node's results in `reference`, which may be null. Returns, for each result, whether its
/// reference value comes from that model.
std::vector<bool> propagate_state(const CheckedStep& checked, const ReferenceCall* reference,
                                  const std::vector<ReferenceResult>& paired, Evaluator& evaluator,
                                  std::vector<std::string>& omissions);

}  // namespace etlens::comparing
