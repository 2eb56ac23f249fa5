// Gives each result its reference: the counterpart's value where there is one, and otherwise what
// the operator makes of its operands' references.
#pragma once

#include <etlens/analysis/compare/reference/reference_call.h>

namespace etlens::comparing {

/// Sets all of each result's lineage but for its birth and its noise. A result has no reference if
/// its operator refuses those of its operands. Returns, for each result, whether its
/// reference is the counterpart's.
std::vector<bool> propagate_state(const CheckedStep& checked,
                                  const std::vector<ReferenceResult>& partners,
                                  const ReferenceCall* reference_call, Evaluator& evaluator);

}  // namespace etlens::comparing
