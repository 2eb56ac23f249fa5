// Finds which of the known inputs a traced call ran on, by trying them on the operators that read
// them. Upstream's traces do not say.
#pragma once

#include <etlens/analysis/compare/calls/build_calls.h>

namespace etlens::comparing {

struct InputMatch {
  std::optional<InputSet> inputs;
  bool is_assumed = false;  // The user gave them, but they do not reproduce the call.
};

/// All calls before the one at `index` must have been replayed.
InputMatch match_inputs(BuildCalls& build, size_t index);

}  // namespace etlens::comparing
