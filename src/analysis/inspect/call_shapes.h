// Tells a dynamic method's calls apart by their shapes, since their times have nothing in common.
#pragma once

#include <etlens/program/program.h>
#include <etlens/trace/trace.h>

namespace etlens {

/// For each run, a label such as "[1, 8], [8]". It is empty if the trace does not tell, and
/// unless `keeps_lone`, if all the method's calls have the same one. `program` may be null.
std::vector<std::string> shapes_of_runs(const Trace& trace, const Program* program,
                                        bool keeps_lone);

/// The label that the rarest shapes share.
constexpr std::string_view kOtherShapes = "other shapes";

/// "forward on [1, 8], [8]", or just the method.
std::string with_shapes(const std::string& method, const std::string& shapes);

}  // namespace etlens
