#pragma once

#include <etlens/analysis/compare/replay/replay.h>

namespace etlens::comparing {

/// What it takes to run the step again, or for a delegate call's output, the whole call. The caller
/// sets its `graph`. Nothing if an operand is unknown.
std::optional<Reproduction> reproduction_of(const CheckedStep& checked, size_t result,
                                            const Value& expected, const NodeSites& sites,
                                            Evaluator& evaluator);

}  // namespace etlens::comparing
