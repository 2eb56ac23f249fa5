// `inspect`, of one trace or of many.
#include <etlens/cli/commands.h>
#include <etlens/cli/console.h>
#include <etlens/commands/many_traces.h>
#include <etlens/views/event_log_view.h>
#include <etlens/views/inspection_view.h>
#include <etlens/views/trace_groups_view.h>

namespace etlens::cli {
namespace {

// A trace at a time, since all their events would not fit in memory.
ExitStatus print_events(EventReader& reader, std::string_view style,
                        const commands::Messages& messages) {
  if (style != "csv" && style != "tsv") {
    throw Error("the events of many traces are listed only as CSV or TSV", "Add --format csv");
  }
  const EventRows rows(reader.label_keys(), style == "csv" ? ',' : '\t');
  std::string header = rows.header();  // It waits, in case that no trace can be read.
  while (const std::optional<EventLog> log = reader.next()) {
    print(std::exchange(header, {}));
    print(rows.of(*log));
  }
  commands::send_remarks(reader.remarks(), messages);
  return status_of(reader.remarks().skipped.empty());
}

ExitStatus print_groups(const TraceGroups& groups, const ProfileView& view,
                        std::string_view style) {
  if (style == "table") {
    print(groups_text(groups, view, output_terminal()));
  } else if (style == "json") {
    print(groups_json(groups, view));
  } else {
    print_delimited(groups_table(groups, view), style);
  }
  return status_of(groups.remarks.skipped.empty());
}

}  // namespace

ExitStatus inspect(Options& options, const commands::Messages& messages) {
  commands::InspectRequest request;
  std::optional<size_t> top;
  bool lists_outputs = false;
  options.examples({"etlens inspect run.etdp model.etrecord",
                    "etlens inspect out/ --by module --unit us",
                    "etlens inspect run.etdp --source-unit cycles --format csv",
                    "etlens inspect lab/ --group-by device,build --skip 1",
                    "etlens inspect lab/ --events --format csv"});
  options.files(request.files, "Traces, and perhaps their record and program; or folders of them");
  options.texts(
      "--group-by", "KEY", append_to(request.group_by),
      "Merge the traces that share this label, as from a folder KEY=VALUE; may be repeated");
  options.choice<GroupBy>("--by", request.by, "What a row is (default: event, one per operator)");
  options.count("--top", top, "Show the N costliest rows; 0 for all (a table's default: 20)");
  options.text("--module", "PATH", request.module, "Count only what lies in this module");
  options.text("--method", "NAME", request.method, "Show only the calls of this method");
  options.flag("--merge-shapes", request.merge_shapes, "Average calls of different input shapes");
  options.count("--skip", request.skip, "Leave out the first N calls, as a warm-up");
  options.flag("--events", request.events,
               "List every event in order, with its values; of many traces, with its labels");
  options.flag("--outputs,--compare_results", lists_outputs,
               "Add the outputs, and their error against the record's reference outputs");
  options.text("--values,--debug_buffer_path", "FILE", request.values,
               "The debug buffer (default: <trace stem>.bin)");
  options.count("--run", request.run, "Take values from this run of each block (default: 0)");
  options.count("--test-case", request.test_case, "Which reference outputs apply");
  options.source_unit(request.source_unit, "--source-unit,--source_time_scale");
  options.choice<TimeUnit>("--unit,--target_time_scale", request.unit,
                           "The unit shown (default: ms)");
  options.formats({"csv", "tsv"});
  options.heading("As in upstream's inspector_cli");
  options.texts("--etdump_path", "FILE", append_to(request.files), "The trace");
  options.texts("--etrecord_path", "FILE", append_to(request.files), "The record");
  options.text("--tsv_path", "FILE", request.tsv_path, "Also save every event to this file");
  const std::string style = options.parse();

  const commands::InspectedBuild found = commands::inspect(request, messages);
  const ProfileView view{found.profile, top.value_or(style == "table" ? kRowsInTable : 0)};
  commands::refuse_for_many(lists_outputs && !found.build, "--outputs");
  if (found.events) return print_events(*found.events, style, messages);
  if (found.groups) return print_groups(*found.groups, view, style);

  const Inspection& inspection = found.inspection;
  if (style == "json") {
    print(inspection_json(inspection, view));
  } else if (style != "table") {
    print_delimited(request.events ? events_table(inspection) : profile_table(inspection, view),
                    style);
  } else {
    const Terminal terminal = output_terminal();
    print((request.events ? events_text(inspection, terminal)
                          : profile_text(inspection, view, terminal)) +
          (lists_outputs ? outputs_text(inspection, terminal) : ""));
    if (!found.build->record) {
      messages.note("Pass the export's ETRecord too, to see modules and source lines.");
    }
  }
  return ExitStatus::Fine;
}

}  // namespace etlens::cli
