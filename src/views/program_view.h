// What `show` says of a program.
#pragma once

#include <optional>
#include <string>

#include <etlens/core/json_writer.h>
#include <etlens/formats/etrecord/etrecord_reader.h>
#include <etlens/program/program.h>
#include <etlens/views/table.h>

namespace etlens {

struct ProgramView {
  std::string method;  // All of them, when empty.
  bool with_memory = false;
  std::optional<size_t> instruction;  // Shows just this one, in detail.
  const Record* record = nullptr;     // Adds each instruction's node, module and source line.
};

std::string program_text(const Program& program, const ProgramView& view, const Terminal& terminal);
void write_program_fields(JsonWriter& json, const Program& program, const ProgramView& view);

}  // namespace etlens
