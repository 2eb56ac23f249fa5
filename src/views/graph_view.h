// What `show` says of a record or an export.
#pragma once

#include <string>

#include <etlens/formats/etrecord/etrecord_reader.h>
#include <etlens/views/json_writer.h>
#include <etlens/views/table.h>

namespace etlens {

std::string graph_text(const ExportedGraph& exported, const Terminal& terminal);
void write_graph_fields(JsonWriter& json, const ExportedGraph& exported);

/// All methods, when `method` is empty.
std::string record_text(const Record& record, std::string_view method, const Terminal& terminal);
void write_record_fields(JsonWriter& json, const Record& record, std::string_view method);

}  // namespace etlens
