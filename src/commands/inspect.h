// `inspect`, of one trace or of many. commands.h has the conventions.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <etlens/analysis/inspect/event_log.h>
#include <etlens/analysis/inspect/trace_groups.h>
#include <etlens/commands/messages.h>

namespace etlens::commands {

struct InspectRequest {
  std::vector<FileSource> files;
  GroupBy by = GroupBy::Event;
  std::string module;
  std::string method;
  std::optional<size_t> skip;
  FileSource values;
  std::optional<size_t> run;
  std::optional<size_t> test_case;
  std::optional<TimeUnit> source_unit;
  std::optional<TimeUnit> unit;
  std::string tsv_path;
  bool merge_shapes = false;
  std::vector<std::string> group_by;  // Each may hold several keys, between commas.
  bool events = false;
};

struct InspectedBuild {
  std::shared_ptr<const LoadedBuild> build;  // The inspection points into it.
  Inspection inspection;
  ProfileOptions profile;  // For `profiles_of`.

  // Of many traces there is no build, but one of these.
  std::optional<TraceGroups> groups;
  std::shared_ptr<EventReader> events;  // If the request asks for them.
};

InspectedBuild inspect(const InspectRequest& request, const Messages& messages = {});

/// Every event of any number of traces, even of one.
std::shared_ptr<EventReader> read_events(const InspectRequest& request);

}  // namespace etlens::commands
