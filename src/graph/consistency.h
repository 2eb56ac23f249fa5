#pragma once

#include <etlens/graph/model.h>

namespace etlens {

/// Throws unless the model has what torch.export guarantees, and what the compiler counts on: a
/// role for each input and output, data for each weight, and values that are defined before their
/// use.
void require_consistent(const Model& model);

}  // namespace etlens
