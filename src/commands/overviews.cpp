// The commands that take any set of files: doctor, report, view and export.
#include <filesystem>
#include <limits>

#include <etlens/analysis/overview/overview_of_files.h>
#include <etlens/commands/many_traces.h>
#include <etlens/commands/overviews.h>
#include <etlens/core/output_group.h>
#include <etlens/core/progress.h>
#include <etlens/views/export/export.h>
#include <etlens/views/report/report.h>

namespace etlens::commands {
namespace {

// Throws if one of `output_paths` is among the files.
Overview read_overview(const OverviewRequest& request, const std::vector<std::string>& output_paths,
                       OverviewOptions options = {}) {
  const CompareFiles files({request.files, request.values, request.inputs},
                           CompareFiles::Needs::Anything);
  for (const std::string& path : output_paths) files.require_no_input_at(path);
  options.method = request.method;
  options.source_unit = request.source_unit;
  return overview_of_files(files, options);
}

// Up to two traces are a run and its reference, and a model needs none.
bool are_many_traces(const std::vector<FileSource>& files) {
  const ShallowCount count = count_shallow(files);
  if (count.traces > 2) return true;
  const bool has_files = count.traces > 0 || count.has_other_files;
  if (has_files && !count.has_labelled_folders) return false;
  return find_traces(files).traces.size() > count.traces;
}

Overview overview_for_report(ReportRequest request, const Messages& messages) {
  const OverviewOptions options{
      .skipped_calls = request.skip.value_or(0), .chosen_call = request.run, .ranks_layers = true};
  const std::vector<std::string> keys = group_keys(request.group_by);
  request.files = with_pipes_read(std::move(request.files));
  if (keys.empty() && !are_many_traces(request.files))
    return read_overview(request, {request.output}, options);

  refuse_for_many(!request.values.empty(), "--values");
  TraceWalk walk(required_traces(request.files), {.source_unit = request.source_unit,
                                                  .method = request.method,
                                                  .skipped_calls = options.skipped_calls});
  walk.set().inputs.require_none_at(request.output);
  TraceGroups groups = group_traces(walk, keys);
  request.files = walk.set().files_of(groups.first);
  Overview overview = read_overview(request, {request.output}, options);
  overview.title =
      counted(groups.count_traces(), "trace") + (keys.empty() ? "" : " by " + join(keys));
  send_remarks(groups.remarks, messages);
  overview.groups = std::move(groups);
  return overview;
}

void send_notes(const Overview& overview, const Messages& messages) {
  for (const std::string& note : overview.notes) messages.note(note);
}

uint16_t port_number(std::string_view text) {
  const int64_t number = parse_integer(text).value_or(0);
  if (number < 1 || number > std::numeric_limits<uint16_t>::max()) {
    throw Error(format("\"{}\" is not a port", text), "Give a number from 1 to 65535");
  }
  return static_cast<uint16_t>(number);
}

viewer::PortRange port_range(std::string_view text) {
  const std::vector<std::string_view> ends = split(text, '-');
  const viewer::PortRange range{port_number(ends.front()), port_number(ends.back())};
  if (ends.size() > 2 || range.first > range.last) {
    throw Error(format("\"{}\" is not a range of ports", text), "Give one such as 8080-8099");
  }
  return range;
}

// Nothing if the report is wanted.
std::optional<viewer::ShowOptions> explorer_options(const ViewRequest& request) {
  const bool names_server = !request.host.empty() || !request.port.empty();
  if (!request.model_explorer && !names_server && !request.new_server &&
      request.local_ports.empty()) {
    return std::nullopt;
  }
  if (names_server && request.new_server) {
    throw Error("--host and --port name a running server", "Place a new one with --local-ports");
  }
  viewer::ShowOptions options{.host = request.host,
                              .reuse_server = !request.new_server,
                              .open_browser = !request.no_browser,
                              .server_command = request.server_command};
  if (!request.port.empty()) options.port = port_number(request.port);
  if (!request.local_ports.empty()) options.local_ports = port_range(request.local_ports);
  return options;
}

std::string overlay_path(const std::string& output, std::string_view kind) {
  return std::filesystem::path(output).replace_extension(format("{}.json", kind)).string();
}

std::string exported_content(const Overview& overview, ExportFormat to) {
  if (to == ExportFormat::Perfetto) return perfetto_trace(overview);
  if (to == ExportFormat::Chrome) return chrome_trace(overview);
  return to == ExportFormat::Dot ? dot_graph(overview) : model_explorer_graphs(overview);
}

}  // namespace

Overview doctor(const OverviewRequest& request, const Messages& messages) {
  Overview overview = read_overview(request, {});
  send_notes(overview, messages);
  return overview;
}

Report report(const ReportRequest& request, const Messages& messages) {
  Report made{overview_for_report(request, messages)};
  if (!request.title.empty()) made.overview.title = request.title;
  if (!request.output.empty()) {
    const Phase phase("writing " + request.output);
    const std::string page = report_html(made.overview);
    write_file(request.output, page);
    made.written_bytes = page.size();
  }
  send_notes(made.overview, messages);
  return made;
}

viewer::Shown view(const ViewRequest& request, const Messages& messages) {
  const std::optional<viewer::ShowOptions> explorer = explorer_options(request);
  std::optional<Overview> read;
  const Overview& overview =
      request.overview != nullptr
          ? *request.overview
          : read.emplace(read_overview(request, {}, {.ranks_layers = !explorer}));
  viewer::Shown shown = explorer ? viewer::show(overview, *explorer)
                                 : viewer::show_report(overview, !request.no_browser);
  if (!request.no_browser && !shown.is_in_browser) {
    messages.warn("no browser could be opened. Open it yourself, or set BROWSER.");
  }
  send_notes(overview, messages);
  return shown;
}

Export export_files(const ExportRequest& request, const Messages& messages) {
  const std::string& output = request.output;
  if (!request.to || output.empty()) {
    throw Error("an export needs a format and a name",
                "Give --to perfetto, chrome, model-explorer or dot, and -o FILE");
  }
  const bool is_trace = request.to == ExportFormat::Perfetto || request.to == ExportFormat::Chrome;
  std::error_code ignored;
  // A device or a pipe has no place beside it.
  const bool has_overlays =
      request.to == ExportFormat::ModelExplorer && !std::filesystem::is_other(output, ignored);
  std::vector<std::string> possible_paths{output};
  if (has_overlays) {
    for (const std::string_view kind : kOverlayKinds)
      possible_paths.push_back(overlay_path(output, kind));
  }
  const Overview overview = read_overview(request, possible_paths,
                                          {.keeps_all_calls = is_trace,
                                           .splits_by_shapes = false,
                                           .compares_values = !is_trace,
                                           .diagnoses = false});

  const Phase phase("writing " + output);
  Export made{.notes = overview.notes};
  made.files.push_back({output, exported_content(overview, *request.to)});
  if (has_overlays) {
    for (Overlay& overlay : model_explorer_overlays(overview)) {
      made.files.push_back({overlay_path(output, overlay.kind), std::move(overlay.json)});
    }
  }
  OutputGroup outputs;
  for (const ExportedFile& file : made.files) write_file(file.path, file.content);
  outputs.commit();
  send_notes(overview, messages);
  return made;
}

}  // namespace etlens::commands
