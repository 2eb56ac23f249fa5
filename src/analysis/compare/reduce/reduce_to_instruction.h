// Makes a program of one instruction of another, or of one layer of a delegate call.
#pragma once

#include <etlens/analysis/compare/compare.h>

namespace etlens {

struct ReducedProgram {
  Program program;  // With one method, `forward`.
  TestCase test_case;
};

/// The instruction keeps the program's own constants, so a wrong weight stays wrong. Nothing if
/// there is no program, or no instruction whose arguments are the reproduction's values.
std::optional<ReducedProgram> reduce_to_instruction(const Reproduction& reproduction,
                                                    const Build& subject);

/// A delegate call whose blob has only the bad layer, with the program's own weights. Nothing if
/// the fault lies in no layer, or if the call's format cannot write one.
std::optional<ReducedProgram> reduce_to_layer(const Reproduction& reproduction,
                                              const Build& subject);

/// Null if there is none of that name.
const Value* find_value(const std::vector<Reproduction::NamedValue>& values, std::string_view name);

}  // namespace etlens
