#pragma once

#include <etlens/graph/model.h>

namespace etlens::compiler {

/// The largest size of a dynamic dimension, for an export that left it open.
struct DimensionBound {
  std::string input;  // Its name, or its position among the user's inputs.
  int64_t dim = 0;
  int64_t most = 0;
};

/// Applies to each model that has such an input. Throws if none has that dimension as a dynamic
/// one, or if the export or its example contradicts the bound.
void bound_dimension(std::span<Model> models, const DimensionBound& bound);

}  // namespace etlens::compiler
