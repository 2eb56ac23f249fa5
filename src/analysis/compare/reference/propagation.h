// Gives each result its reference: the counterpart's value where there is one, and otherwise what
// the operator makes of its operands' references.
#pragma once

#include <etlens/analysis/compare/counterpart.h>

namespace etlens::comparing {

/// Sets all of each result's lineage but for its birth and its noise. A result has no reference if
/// its operator refuses those of its operands. Returns, for each result, whether its
/// reference is the counterpart's.
std::vector<bool> pass_on_lineage(const CheckedStep& checked,
                                  const std::vector<PartnerResult>& partners,
                                  const Counterpart* counterpart, Evaluator& evaluator);

}  // namespace etlens::comparing
