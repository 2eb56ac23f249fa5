// What `inspect` and `report` share when they are given many traces.
#pragma once

#include <etlens/analysis/inspect/trace_groups.h>
#include <etlens/commands/messages.h>

namespace etlens::commands {

/// The keys of --group-by, which may be repeated and may hold commas.
std::vector<std::string> group_keys(const std::vector<std::string>& given);

/// Throws if there is none.
TraceSet required_traces(const std::vector<FileSource>& files);

/// Throws if an option that needs one trace `is_given`.
void refuse_for_many(bool is_given, std::string_view option);

void send_remarks(const TraceRemarks& remarks, const Messages& messages);

}  // namespace etlens::commands
