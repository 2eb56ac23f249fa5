#include <etlens/commands/commands.h>
#include <etlens/core/error.h>
#include <etlens/core/output_group.h>
#include <etlens/core/suggestion.h>
#include <etlens/formats/file_kind.h>
#include <etlens/views/plain_text.h>

#include "bindings.h"

namespace etlens::python {
namespace {

PyObject* error_type = nullptr;
PyObject* internal_error_type = nullptr;

PyObject* add_exception(nb::module_& module, const char* name, const char* doc, PyObject* base) {
  const std::string full_name = format("{}.{}", PyModule_GetName(module.ptr()), name);
  PyObject* type = PyErr_NewExceptionWithDoc(full_name.c_str(), doc, base, nullptr);
  module.attr(name) = nb::borrow(type);
  return type;
}

// Messages quote files, whose text need not be UTF-8.
void raise_in_python(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& failure) {
    PyErr_SetString(error_type, printable(failure.what()).c_str());
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& unexpected) {
    PyErr_SetString(internal_error_type, printable(commands::bug_message(unexpected)).c_str());
  }
}

}  // namespace
}  // namespace etlens::python

NB_MODULE(_native, module) {
  namespace python = etlens::python;
  namespace nb = nanobind;
  nb::set_leak_warnings(false);  // With torch loaded, a user's globals may outlive the interpreter.
  module.attr("version") = ETLENS_VERSION;
  etlens::check_outputs_with(etlens::require_same_kind);

  python::error_type = python::add_exception(
      module, "Error", "A failure that names the file, the cause and the remedy.", nullptr);
  python::internal_error_type = python::add_exception(
      module, "InternalError", "A bug in etlens. It is not an `Error`.", PyExc_RuntimeError);
  nb::register_exception_translator(python::raise_in_python);

  module.def(
      "did_you_mean",
      [](const std::string& given, const std::vector<std::string>& names) {
        return etlens::did_you_mean(given, names);
      },
      nb::arg("given"), nb::arg("names"));
  python::bind_files(module);
  python::bind_requests(module);
  python::bind_running(module);
  python::bind_commands(module);
  python::bind_inspecting(module);
  python::bind_gaps(module);
}
