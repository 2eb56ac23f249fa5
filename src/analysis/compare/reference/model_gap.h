// How far a value may lie from the same value in another sound form of the model, and whether a
// call's outputs keep within that.
#pragma once

#include <etlens/analysis/compare/reference/reference_call.h>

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

/// Sets `cancelled_rounding` if the step is a sum whose terms cancel, leaving mostly their
/// rounding.
void watch_cancellation(Step& step);

/// Whether the files hold anything that the call's outputs should be.
bool has_stored_outputs(const Call& call);

/// An output beyond its tolerance confirms the anomaly that it descends from, and without one is a
/// divergence of its own. `reference` may be null.
void compare_outputs(const Call& call, const std::vector<TrackedValue>& outputs,
                     ReferenceCall* reference, double min_snr_db, const ToleranceChecker& checker,
                     CallResult& result);

}  // namespace etlens::comparing
