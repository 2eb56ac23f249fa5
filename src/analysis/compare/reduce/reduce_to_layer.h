// Makes a program of one layer of a delegate call.
#pragma once

#include <etlens/analysis/compare/reduce/reduce_to_instruction.h>

namespace etlens {

/// A delegate call whose blob has only the bad layer, with the program's own weights. Nothing if
/// the fault lies in no layer, or if the call's format cannot write one.
std::optional<ReducedProgram> reduce_to_layer(const Reproduction& reproduction,
                                              const Build& subject);

}  // namespace etlens
