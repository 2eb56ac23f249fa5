// The layers inside a delegate call, for `show`.
#pragma once

#include <etlens/analysis/inspect/shown_program.h>
#include <etlens/core/json_writer.h>
#include <etlens/views/table.h>

namespace etlens {

std::string payload_text(size_t instruction, const ShownCall& call, const Terminal& terminal);

/// `nodes`, or else `problem`.
void write_payload_fields(JsonWriter& json, const ShownCall& call);

}  // namespace etlens
