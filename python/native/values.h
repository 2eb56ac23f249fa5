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

}  // namespace etlens::python
