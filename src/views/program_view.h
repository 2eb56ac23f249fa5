// What `show` says of a program.
#pragma once

#include <etlens/analysis/inspect/shown_program.h>
#include <etlens/core/json_writer.h>
#include <etlens/views/table.h>

namespace etlens {

std::string program_text(const ShownProgram& program, bool with_memory, const Terminal& terminal);
void write_program_fields(JsonWriter& json, const ShownProgram& program, bool with_memory);

}  // namespace etlens
