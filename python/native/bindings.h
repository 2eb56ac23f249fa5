// The extension module, a file for each topic. It converts and documents; the logic is in src/.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

namespace etlens::python {

namespace nb = nanobind;

/// For a call that may take long, and touches no Python object.
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

void bind_files(nb::module_& module);
void bind_running(nb::module_& module);
void bind_requests(nb::module_& module);
void bind_commands(nb::module_& module);
void bind_inspecting(nb::module_& module);
void bind_gaps(nb::module_& module);

}  // namespace etlens::python
