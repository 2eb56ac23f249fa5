// How far two sound forms of one model may lie apart, and what to say where they lie further.
#pragma once

#include <etlens/analysis/compare/counterpart.h>

namespace etlens::comparing {

/// The signal-to-noise ratio that the narrowest arithmetic in either graph still keeps. `other` may
/// be null.
double sound_agreement_db(const Graph& graph, const NodeSites& sites, const Graph* other);

/// The signal-to-noise ratio, as a finite or positive number.
double agreement_db(const Deviation& deviation);

/// Rounding errors build up slowly, so a fault shows as a step.
bool is_sudden_drop(double before_db, double after_db);

struct OutputGap {
  std::optional<Deviation> deviation;
  bool passed = false;
};

OutputGap gap_between(const Tensor& expected, const Tensor& actual, double sound_db,
                      const Judge& judge);

/// For a result that is right by its own graph, but is not the counterpart's. It lacks its place.
Divergence parting_from(const Counterpart::Facts& counterpart, const Step& step, const Fact& result,
                        const Judge& judge);

}  // namespace etlens::comparing
