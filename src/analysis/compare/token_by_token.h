// Feeds one text to two forms of a language model, and compares what each predicts at each
// position.
#pragma once

#include <etlens/analysis/compare/compare.h>

namespace etlens::comparing {

/// Holds the predictions to the budget. The reference is the other program, or else the .pt2.
Comparison compare_token_by_token(const CompareSources& sources, const CompareOptions& options);

/// Adds the positions to a comparison that has its verdict from the operators.
void add_positions(const CompareSources& sources, const CompareOptions& options,
                   Comparison& comparison);

}  // namespace etlens::comparing
