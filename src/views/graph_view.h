// What `show` says of a record or an export.
#pragma once

#include <string>

#include <etlens/core/json_writer.h>
#include <etlens/formats/etrecord/etrecord_reader.h>
#include <etlens/views/table.h>

namespace etlens {

std::string graph_text(const ExportedGraph& exported, const Terminal& terminal);

/// Lists the programs in a .pt2, and shows the one called `name`, or for an empty name the first.
std::string export_text(const File& file, const std::string& name, const Terminal& terminal);
void write_export_fields(JsonWriter& json, const File& file, const std::string& name);

/// All methods, when `method` is empty.
std::string record_text(const Record& record, std::string_view method, const Terminal& terminal);
void write_record_fields(JsonWriter& json, const Record& record, std::string_view method);

}  // namespace etlens
