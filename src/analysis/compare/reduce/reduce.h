// Cuts a divergence down to a bundled program that is small enough for a bug report.
#pragma once

#include <etlens/analysis/compare/compare.h>

namespace etlens {

struct Reduction {
  Bundle bundle;         // One method, `forward`, with one test case.
  std::string contents;  // For messages: "instruction 4 of model.pte".
};

/// The first bad operator, the inputs that it had, and the reference's result as what is expected.
/// It is the program's own instruction where there is one, and else is compiled from the record.
/// There must be a divergence. Throws, saying why, if it cannot be run on its own.
Reduction reduce(const Comparison& comparison, const Build& subject);

}  // namespace etlens
