#include <etlens/core/error.h>
#include <etlens/core/output_group.h>
#include <etlens/core/suggestion.h>
#include <etlens/formats/replacing.h>
#include <etlens/views/plain_text.h>

#include "bindings.h"

NB_MODULE(_native, module) {
  namespace python = etlens::python;
  namespace nb = nanobind;
  nb::set_leak_warnings(false);  // With torch loaded, a user's globals may outlive the interpreter.
  module.attr("version") = ETLENS_VERSION;
  etlens::check_outputs_with(etlens::require_same_kind);

  // Messages quote files, whose text need not be UTF-8.
  PyObject* error = PyErr_NewExceptionWithDoc(
      "etlens.Error", "A failure that names the file, the cause and the remedy.", nullptr, nullptr);
  module.attr("Error") = nb::borrow(error);
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const etlens::Error& failure) {
          PyErr_SetString(static_cast<PyObject*>(type), etlens::printable(failure.what()).c_str());
        }
      },
      error);

  module.def(
      "did_you_mean",
      [](const std::string& given, const std::vector<std::string>& names) {
        return etlens::did_you_mean(given, names);
      },
      nb::arg("given"), nb::arg("names"));
  python::bind_files(module);
  python::bind_running(module);
  python::bind_analyses(module);
  python::bind_overviews(module);
  python::bind_inspecting(module);
  python::bind_gaps(module);
}
