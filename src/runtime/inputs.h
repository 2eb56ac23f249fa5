// Fits a caller's values to what a method takes.
#pragma once

#include <etlens/ops/slot.h>
#include <etlens/program/program.h>

namespace etlens {

/// Throws, saying what is expected and what was given, unless `given` can be that input of the
/// method. A tensor may have any strides, and one of a single element serves for a scalar.
void check_input(const Method& method, size_t index, const Value& given);
void check_input_count(const Method& method, size_t count);

/// Nothing unless `spec` is a number, which holds the value that it was exported with.
std::optional<Value> exported_scalar(const ValueSpec& spec);

/// Copies a value that has passed `check_input` into its slot.
void store_input(const Value& given, const ValueSpec& spec, Slot& slot);

/// A copy with the kind, dtype and dimension order that `spec` has. Throws if it is too unlike it.
Value conformed(const Value& given, const ValueSpec& spec);

}  // namespace etlens
