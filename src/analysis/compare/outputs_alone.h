// Holds a program's outputs to a budget, and looks at no operator. So it needs no record, runs at
// full speed, and takes any number of calls.
#pragma once

#include <etlens/analysis/compare/compare.h>

namespace etlens::comparing {

/// Runs the subject's program. The reference is the other program, or else the .pt2, the expected
/// outputs, or the graph of a record that is not quantized. Throws if there is none.
Comparison compare_outputs_alone(const CompareSources& sources, const CompareOptions& options);

}  // namespace etlens::comparing
