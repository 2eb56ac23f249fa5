// The time of each layer in each call, with the layers of two builds paired.
#pragma once

#include <etlens/analysis/diff/graph_changes.h>

namespace etlens {

/// A side has no times if the layer did not run there.
struct LayerTimes {
  std::string old_name;
  std::string new_name;
  std::vector<double> before;
  std::vector<double> after;
  bool does_same_work = false;  // The same operators and shapes, on the same backend.
};

std::vector<LayerTimes> paired_layer_times(const MethodOverview& before,
                                           const MethodOverview& after,
                                           const NodeMatching& matching);

}  // namespace etlens
