#pragma once

#include <memory>
#include <vector>

#include <etlens/analysis/inspect/attribution.h>

namespace etlens {

/// What part of the model each instruction of a compiled method is.
struct MethodAttribution {
  std::vector<Attribution> instructions;
  std::shared_ptr<const MethodGraph> graph;  // Owns the nodes. Null if the record lacks the method.
};

/// `record` may be null. Throws if it is of another export than `program`.
MethodAttribution attribute_method(const Program& program, const Method& method,
                                   const Record* record);

}  // namespace etlens
