// What any set of files tells, as a diagnosis, as the report, or in Model Explorer.
#include <etlens/analysis/overview/overview_of_files.h>
#include <etlens/viewer/viewer.h>
#include <etlens/views/diagnosis_view.h>
#include <etlens/views/report/report.h>

#include "bindings.h"

namespace etlens::python {
namespace {

using namespace nb::literals;

Overview overview_for(const CompareFiles::Request& request, const std::string& method,
                      const std::string& title, const std::string& output) {
  const CompareFiles files(request, CompareFiles::Needs::Anything);
  if (!output.empty()) files.require_no_input_at(output);
  Overview overview = overview_of_files(files, {method});
  if (!title.empty()) overview.title = title;
  return overview;
}

viewer::Shown show_in_explorer(const Overview& overview, const std::string& host,
                               std::optional<uint16_t> port, bool reuse_server, bool open_browser,
                               std::vector<std::string> server_command) {
  viewer::ShowOptions options{host, host.empty() ? std::nullopt : port, reuse_server, open_browser};
  if (port) options.local_ports = {*port, *port};  // Without a host, a server may be started there.
  options.server_command = std::move(server_command);
  return viewer::show(overview, options);
}

}  // namespace

void bind_overviews(nb::module_& module) {
  nb::class_<viewer::Shown>(module, "Shown")
      .def_ro("url", &viewer::Shown::url)
      .def_prop_ro("has_server", [](const viewer::Shown& shown) { return shown.server != nullptr; })
      .def("stop", [](viewer::Shown& shown) { shown.server.reset(); });

  nb::class_<Overview>(module, "Overview")
      .def_ro("title", &Overview::title)
      .def("diagnosis",
           [](const Overview& overview) {
             return Printed(diagnosis_json(overview.diagnosis), diagnosis_text(overview, {}));
           })
      .def("html", &report_html, WithoutGil())
      .def("show_report", &viewer::show_report, "open_browser"_a, WithoutGil())
      .def("show_in_explorer", &show_in_explorer, "host"_a, "port"_a.none(), "reuse_server"_a,
           "open_browser"_a, "server_command"_a, WithoutGil());
  module.def("overview", &overview_for, "request"_a, "method"_a, "title"_a, "output"_a,
             WithoutGil());
}

}  // namespace etlens::python
