// Values to and from Python.
#pragma once

#include <etlens/core/value.h>

#include "bindings.h"

namespace etlens::python {

/// Takes None, a bool, a number, a string, or an array that speaks DLPack or the buffer protocol.
/// A tensor shares the array's memory, and keeps it alive.
Value value_from(nb::handle object);
std::vector<Value> values_from(nb::handle objects);

/// A tensor becomes a writable copy, as a NumPy array or a torch tensor. A dtype that NumPy lacks
/// becomes float32.
nb::object object_from(const Value& value, bool as_torch = false);
nb::list objects_from(const std::vector<Value>& values, bool as_torch = false);

/// For text from a file, which need not be UTF-8. Other bytes become escapes.
nb::str decoded(std::string_view text);
nb::object decoded_or_none(std::string_view text);  // None if it is empty.
nb::list decoded_list(const std::vector<std::string>& texts);

}  // namespace etlens::python
