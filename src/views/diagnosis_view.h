// What `doctor` prints.
#pragma once

#include <etlens/analysis/overview/overview_of_files.h>
#include <etlens/core/json_writer.h>
#include <etlens/views/table.h>

namespace etlens {

/// Of the overview's diagnosis. It also says which files would tell more.
std::string diagnosis_text(const Overview& overview, const Terminal& terminal);

void write_requirements_fields(JsonWriter& json, const Requirements& needs);

std::string diagnosis_json(const Overview& overview);
Table diagnosis_table(const Overview& overview);

}  // namespace etlens
