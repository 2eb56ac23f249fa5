// Finds the layers that lose far more by quantization than their width calls for, because a range
// is too narrow or too wide.
#pragma once

#include <map>
#include <set>

#include <etlens/analysis/compare/findings/call_result.h>
#include <etlens/analysis/compare/values/quantization_noise.h>

namespace etlens::comparing {

/// What one quantize has rounded over all calls, for a result too small to assess from one call.
struct PooledRounding {
  std::set<double> signals;  // Each call's, so that calls on equal values count once.
  double signal = 0;
  double rounding = 0;
  int64_t count = 0;
};
using RoundingHistory = std::map<const Node*, PooledRounding>;

/// An anomaly, if the step quantizes an activation, or applies a weight, with a poor range. Without
/// a predictor, only a severe loss is found.
std::optional<Anomaly> find_quantization_loss(const Step& step, NoisePredictor* predictor,
                                              RoundingHistory& history);

/// Whether the step, such as a residual add, makes the loss small beside the rest of its result.
bool dilutes_loss(const Step& step, const Anomaly& loss);

/// Whether the loss accounts for an output that is `output_db` from its reference.
bool is_harmful_loss(const Anomaly& loss, const TrackedValue& output, double output_db);

}  // namespace etlens::comparing
