// Makes a program of one instruction of another.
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

/// The entries of `all` that the delegate may need.
NamedData named_data_for(const Delegate& delegate, NamedData all);

/// Null if there is none of that name.
const Value* find_value(const std::vector<Reproduction::NamedValue>& values, std::string_view name);

/// Makes room at the end of arena 1, with the padding that the method's delegates need.
Placement append_to_arena(Method& method, uint64_t size);

}  // namespace etlens
