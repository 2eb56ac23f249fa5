// How far a value may lie from the same value in another sound form of the model.
#pragma once

#include <etlens/analysis/compare/values/quantization_noise.h>
#include <etlens/analysis/compare/values/tolerance.h>
#include <etlens/analysis/join/node_sites.h>

namespace etlens::comparing {

/// The signal-to-noise ratio that the narrowest floats in either graph keep. `other` may be null.
double min_snr_db_of(const Graph& graph, const NodeSites& sites, const Graph* other);

/// The signal-to-noise ratio, with NaN and minus infinity as a very low number.
double agreement_db(const Deviation& deviation);

struct GapTolerance {
  double min_snr_db = 0;
  NoiseLevel noise;  // Of both models together.
};

enum class Gap {
  Usual,
  Unlikely,  ///< More than the predicted noise, though chance could account for it.
  Excessive,
};

/// `actual` holds floats or quantized ones, and has the shape of `expected`.
Gap gap_between(const Tensor& expected, const TrackedValue& actual, const Deviation& deviation,
                const GapTolerance& tolerance);

struct OutputGap {
  std::optional<Deviation> deviation;  // None if the shapes differ.
  Gap gap = Gap::Excessive;
};

/// `actual` is a tensor or a number.
OutputGap output_gap_between(const Tensor& expected, const TrackedValue& actual,
                             const GapTolerance& tolerance, const ToleranceChecker& checker);

/// Sets `cancelled_rounding` if the step is a sum whose terms cancel, leaving mostly their
/// rounding.
void watch_cancellation(Step& step);

}  // namespace etlens::comparing
