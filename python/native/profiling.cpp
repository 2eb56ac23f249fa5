// `inspect`, and the events of many traces.
#include <nanobind/stl/shared_ptr.h>

#include <etlens/commands/many_traces.h>
#include <etlens/views/event_log_view.h>
#include <etlens/views/inspection_view.h>
#include <etlens/views/trace_groups_view.h>

#include "printed.h"
#include "request_binding.h"

namespace etlens::python {
namespace {

using namespace nb::literals;

Printed print_inspect(const commands::InspectRequest& request, const commands::Messages& messages) {
  const commands::InspectedBuild found = commands::inspect(request, messages);
  const ProfileView view{found.profile};
  if (found.groups) return {groups_json(*found.groups, view), groups_text(*found.groups, view, {})};
  return {inspection_json(found.inspection, view), profile_text(found.inspection, view, {})};
}

// The kinds as JSON, which mends broken UTF-8, and the occurrences as they lie in memory.
nb::object next_events(EventReader& reader) {
  std::optional<EventLog> log;
  {
    const nb::gil_scoped_release without_gil;
    log = reader.next();
  }
  if (!log) return nb::none();
  const std::span occurrences(log->occurrences);
  return nb::make_tuple(event_kinds_json(*log, reader.label_keys()),
                        nb::bytes(occurrences.data(), occurrences.size_bytes()));
}

std::vector<std::string> columns_of_labels(const EventReader& reader,
                                           const std::vector<std::string>& given) {
  const std::vector<std::string>& known = reader.label_keys();
  const std::vector<std::string> titles = label_columns(known);
  std::vector<std::string> columns;
  for (const std::string& key : commands::group_keys(given)) {
    require_label(key, known);
    columns.push_back(titles[std::ranges::find(known, key) - known.begin()]);
  }
  return columns;
}

Printed print_remarks(const EventReader& reader) {
  return with_messages([&](const commands::Messages& messages) {
    commands::send_remarks(reader.remarks(), messages);
    return Printed{
        json_document([&](JsonWriter& json) { write_remarks_fields(json, reader.remarks()); })};
  });
}

}  // namespace

void bind_profiling(nb::module_& module) {
  BIND_REQUEST(InspectRequest, FIELD(files), FIELD(by), FIELD(module), FIELD(method), FIELD(skip),
               FIELD(values), FIELD(run), FIELD(test_case), FIELD(source_unit), FIELD(unit),
               FIELD(tsv_path), FIELD(merge_shapes), FIELD(group_by));
  bind_printing(module, "inspect", print_inspect);

  nb::class_<EventReader>(module, "EventReader")
      .def("next", &next_events, nb::sig("def next(self) -> tuple[str, bytes] | None"))
      .def("columns_of", &columns_of_labels, "keys"_a)
      .def("remarks", &print_remarks);
  module.def("read_events", &commands::read_events, "request"_a, WithoutGil());
}

}  // namespace etlens::python
