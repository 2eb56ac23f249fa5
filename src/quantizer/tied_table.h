// A language model's table of tokens is often its last layer's weight too. It can then look its
// rows up in that layer's integers, which the file stores once.
#pragma once

#include <etlens/ops/workspace.h>
#include <etlens/quantizer/layer.h>

namespace etlens::quantizer {

struct TiedHead {
  size_t layer = 0;
  /// The table's columns over the head's, which equalizing may have scaled.
  std::vector<double> factors;
};

/// Nothing unless the plan gives both 8 bits.
std::optional<TiedHead> find_tied_head(std::span<const Layer> layers, const Plan& plan,
                                       size_t table, Workspace& workspace);

}  // namespace etlens::quantizer
