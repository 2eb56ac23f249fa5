// What the page's tab of many traces reads.
#pragma once

#include <etlens/analysis/inspect/trace_groups.h>
#include <etlens/core/json_writer.h>

namespace etlens {

void write_groups_data(JsonWriter& json, const TraceGroups& groups);

}  // namespace etlens
