// Finds the layers that lose far more by quantization than their width calls for, because a range
// is too narrow or too wide.
#pragma once

#include <map>
#include <set>

#include <etlens/analysis/compare/findings/anomaly.h>
#include <etlens/analysis/compare/values/quantization_noise.h>

namespace etlens::comparing {

/// What a quantize has rounded, over all calls. A few elements may lie near zero by chance.
struct PooledRounding {
  std::set<double> signals;  // Of each call, so that one on the same values counts once.
  double signal = 0;
  double rounding = 0;
  int64_t count = 0;
};
using RoundingHistory = std::map<const Node*, PooledRounding>;

/// A suspect without its place, if the step quantizes an activation or applies a weight in such a
/// way. Without a predictor, only a loss that is severe in any model is found.
std::optional<Anomaly> find_quantization_loss(const Step& step, NoisePredictor* predictor,
                                              RoundingHistory& history);

/// Whether it is worth a note even if no output shows harm.
bool is_severe_loss(const Anomaly& loss);

/// Whether the step joins what carries the loss with so much else that it no longer matters.
bool dilutes_loss(const Step& step, const Anomaly& loss);

/// Whether the loss accounts for an output that is `output_db` from its reference.
bool is_harmful_loss(const Anomaly& loss, const TrackedValue& output, double output_db);

}  // namespace etlens::comparing
