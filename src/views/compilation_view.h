// What `compile` made: each method's size, and the state that the methods share.
#pragma once

#include <string>

#include <etlens/compiler/compile.h>
#include <etlens/views/table.h>

namespace etlens {

std::string compilation_text(const compiler::Compiled& compiled, const Terminal& terminal);

/// `dump` is the graph after some pass, or empty.
std::string compilation_json(const compiler::Compiled& compiled, const std::string& dump);

}  // namespace etlens
