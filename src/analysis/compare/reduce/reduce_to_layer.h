// Makes a program of one layer of an XNNPACK call.
#pragma once

#include <etlens/analysis/compare/reduce/reduce_to_instruction.h>

namespace etlens {

/// A delegate call whose blob has only the bad layer, with the program's own weights.
/// `reproduction.layer` must be set.
ReducedProgram reduce_to_layer(const Reproduction& reproduction, const Build& subject);

}  // namespace etlens
