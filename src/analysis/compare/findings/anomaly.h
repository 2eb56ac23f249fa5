// The things that may be wrong with a call. Some are so at once. Others, such as a NaN or a range
// that clips, are only if what comes of them does harm.
#pragma once

#include <etlens/analysis/compare/comparison.h>
#include <etlens/analysis/compare/values/tracked_value.h>

namespace etlens::comparing {

struct Anomaly {
  Divergence divergence;
  size_t row = 0;
  const Node* producer = nullptr;  // Of a NaN or an infinity.
  bool is_confirmed = false;
  bool is_intended = false;  // The model itself spells out this NaN or infinity.
  bool is_mask = false;      // It made only minus infinity.
  double loss_db = 0;        // For a quantization loss, the signal-to-noise ratio that is left.
  std::optional<Reproduction> reproduction;

  bool has_cause(Cause::Kind kind) const {
    return divergence.cause && divergence.cause->kind == kind;
  }
};

/// In the order of execution. A SuspectId is an index.
using Anomalies = std::vector<Anomaly>;

}  // namespace etlens::comparing
