// How far two sound forms of one model may lie apart, and what to say where they lie further.
#pragma once

#include <etlens/analysis/compare/reference/reference_call.h>

namespace etlens::comparing {

/// The signal-to-noise ratio that the narrowest floats in either graph still keep. `other` may be
/// null.
double min_snr_db_of(const Graph& graph, const NodeSites& sites, const Graph* other);

/// The signal-to-noise ratio, as a finite or positive number.
double agreement_db(const Deviation& deviation);

/// Rounding errors build up slowly, so a fault shows as a step.
bool is_sudden_drop(double before_db, double after_db);

struct GapTolerance {
  double min_snr_db = 0;  // As `sound_agreement_db` gives it.
  NoiseLevel noise;       // Of both forms together.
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

/// Notes in each result's lineage if its terms cancel, so that little but their rounding is left.
void watch_cancellation(Step& step);

/// For a result that is right by its own graph, but is not the counterpart's. It lacks its place.
Divergence drift_from(const ReferenceCall::Info& reference_call, const Step& step,
                      const TrackedValue& result, const ToleranceChecker& checker);

}  // namespace etlens::comparing
