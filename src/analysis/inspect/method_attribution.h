#pragma once

#include <etlens/analysis/inspect/attribution.h>
#include <etlens/formats/etrecord/etrecord_reader.h>
#include <etlens/runtime/executable.h>

namespace etlens {

/// `record` may be null. Throws if it is of another export than `program`.
MethodAttribution attribute_method(const Program& program, const Method& method,
                                   const Record* record);

/// A failed call's error, with the module and the source line where they are known.
Error with_origin(const InstructionError& error, const Program& program,
                  const std::optional<Attribution>& origin);
Error with_origin(const InstructionError& error, const Program& program, std::string_view method,
                  const Record* record);

}  // namespace etlens
