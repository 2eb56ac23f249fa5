// What `inspect` prints of many traces.
#pragma once

#include <etlens/analysis/inspect/trace_groups.h>
#include <etlens/views/inspection_view.h>

namespace etlens {

std::string groups_text(const TraceGroups& groups, const ProfileView& view,
                        const Terminal& terminal);
std::string groups_json(const TraceGroups& groups, const ProfileView& view);

/// Each group's `profile_table`, after its labels and with a row for the whole call.
Table groups_table(const TraceGroups& groups, const ProfileView& view);

/// "Pixel 8", "3 devices" or "not recorded", for a group's runtimes or devices.
std::string makers_text(const std::set<std::string>& makers, std::string_view noun);

/// What was and was not searched for outliers. Empty for one group, or if there is nothing to add
/// to those that were found.
std::string outliers_remark(const GroupedMethod& method);

void write_remarks_fields(JsonWriter& json, const TraceRemarks& remarks);

}  // namespace etlens
