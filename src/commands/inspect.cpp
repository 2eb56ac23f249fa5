#include <etlens/analysis/inspect/modules.h>
#include <etlens/commands/inspect.h>
#include <etlens/commands/many_traces.h>
#include <etlens/core/optional.h>
#include <etlens/views/inspection_view.h>

namespace etlens::commands {
namespace {

InspectOptions inspect_options(const InspectRequest& request) {
  return {.source_unit = request.source_unit,
          .unit = request.unit,
          .method = request.method,
          .skipped_calls = request.skip.value_or(0),
          .run = request.run.value_or(0),
          .test_case = request.test_case,
          .splits_by_shapes = !request.merge_shapes};
}

ProfileOptions profile_options(const InspectRequest& request) {
  return {request.by, request.module.empty() ? std::nullopt : std::optional(request.module)};
}

InspectedBuild inspect_one(const std::vector<FileSource>& sources, const InspectRequest& request,
                           const Messages& messages) {
  InputFiles files(sources, {FileKind::Trace, FileKind::Record, FileKind::Program, FileKind::Bundle,
                             FileKind::Weights});
  if (files.find(FileKind::Trace) == nullptr) files.fail_for_lack_of(FileKind::Trace);
  const auto build = std::make_shared<LoadedBuild>(files.load(request.values, messages.warn));
  Inspection inspection = etlens::inspect(*build->trace, pointer_to(build->record),
                                          pointer_to(build->program), inspect_options(request));
  if (!request.tsv_path.empty()) {
    if (build->trace->debug_buffer) files.protect(build->trace->debug_buffer->name);
    files.require_no_input_at(request.tsv_path);
    write_file(request.tsv_path, to_delimited(events_table(inspection), '\t'));
  }
  for (const std::string& warning : inspection.warnings) messages.warn(warning);
  if (!request.module.empty()) {
    if (const auto warning = unknown_path_warning(inspection, request.module))
      messages.warn(*warning);
  }
  for (const std::string& note : inspection.notes) messages.note(note);
  return {build, std::move(inspection), profile_options(request)};
}

std::shared_ptr<EventReader> reader_of(TraceSet set, const InspectRequest& request) {
  return std::make_shared<EventReader>(std::move(set), inspect_options(request),
                                       profile_options(request).module);
}

}  // namespace

InspectedBuild inspect(const InspectRequest& request, const Messages& messages) {
  const std::vector<std::string> keys = group_keys(request.group_by);
  const std::vector<FileSource> files = with_pipes_read(request.files);
  if (keys.empty()) {
    const ShallowCount count = count_shallow(files);
    if (count.traces == 1 && !count.has_labelled_folders)
      return inspect_one(files, request, messages);
  }
  TraceSet set = required_traces(files);
  if (keys.empty() && set.traces.size() == 1 && set.unreadable.empty())
    return inspect_one(set.files_of(set.traces.front()), request, messages);

  refuse_for_many(!name_of_source(request.values).empty(), "--values");
  refuse_for_many(request.run.value_or(0) > 0, "--run");
  refuse_for_many(request.test_case.has_value(), "--test-case");
  refuse_for_many(!request.tsv_path.empty(), "--tsv_path");
  InspectedBuild found{.profile = profile_options(request)};
  if (request.events) {
    found.events = reader_of(std::move(set), request);
    return found;
  }
  TraceWalk walk(std::move(set), inspect_options(request));
  found.groups = group_traces(walk, keys, found.profile);
  send_remarks(found.groups->remarks, messages);
  return found;
}

std::shared_ptr<EventReader> read_events(const InspectRequest& request) {
  return reader_of(required_traces(with_pipes_read(request.files)), request);
}

}  // namespace etlens::commands
