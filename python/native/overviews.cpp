// The commands that take any set of files: doctor, report, view and export.
#include <etlens/views/diagnosis_view.h>
#include <etlens/views/report/report.h>

#include "printed.h"
#include "request_binding.h"

namespace etlens::python {
namespace {

using namespace nb::literals;

Printed print_doctor(const commands::OverviewRequest& request, const commands::Messages& messages) {
  const Overview overview = commands::doctor(request, messages);
  return {diagnosis_json(overview), diagnosis_text(overview, {})};
}

std::pair<Overview, std::vector<std::string>> report_with_warnings(
    const commands::ReportRequest& request) {
  Overview overview;
  Printed printed = with_messages([&](const commands::Messages& messages) {
    overview = commands::report(request, messages).overview;
    return Printed();
  });
  return {std::move(overview), std::move(printed.warnings)};
}

std::vector<std::string> export_paths(const commands::ExportRequest& request) {
  commands::Export made = commands::export_files(request);
  std::vector<std::string> paths;
  paths.reserve(made.files.size());
  for (commands::ExportedFile& file : made.files) paths.push_back(std::move(file.path));
  return paths;
}

#define OVERVIEW_FIELDS \
  FIELD(files), FIELD(values), FIELD(inputs), FIELD(method), FIELD(source_unit)

}  // namespace

void bind_overviews(nb::module_& module) {
  nb::class_<Overview>(module, "Overview")
      .def_ro("title", &Overview::title)
      .def("html", &report_html, WithoutGil());

  nb::class_<viewer::Shown>(module, "Shown")
      .def_ro("url", &viewer::Shown::url)
      .def_prop_ro("is_report", [](const viewer::Shown& shown) { return !shown.path.empty(); })
      .def_prop_ro("has_server", [](const viewer::Shown& shown) { return shown.server != nullptr; })
      .def("stop", [](viewer::Shown& shown) { shown.server.reset(); });

  BIND_REQUEST(OverviewRequest, OVERVIEW_FIELDS);
  BIND_REQUEST(ReportRequest, OVERVIEW_FIELDS, FIELD(output), FIELD(title), FIELD(skip), FIELD(run),
               FIELD(group_by));
  BIND_REQUEST(ExportRequest, OVERVIEW_FIELDS, FIELD(to), FIELD(output));
  BIND_REQUEST(ViewRequest, FIELD(overview), FIELD(no_browser), FIELD(model_explorer), FIELD(host),
               FIELD(port), FIELD(new_server), FIELD(local_ports), FIELD(server_command));

  bind_printing(module, "doctor", print_doctor);
  module.def("report", &report_with_warnings, "request"_a, WithoutGil());
  module.def("export", &export_paths, "request"_a, WithoutGil());
  module.def(
      "view", [](const commands::ViewRequest& request) { return commands::view(request); },
      "request"_a, WithoutGil());
}

}  // namespace etlens::python
