// Whether one set of times is slower than another by more than chance and a margin.
#pragma once

#include <etlens/analysis/diff/build_diff.h>

namespace etlens {

/// After the warm-up.
constexpr size_t kFewestRunsToTest = 5;

struct NoiseMargins {
  double slower = 1;  // The ratios of new to old that a change must pass.
  double faster = 1;
  size_t tests = 1;  // How many are made at once, each of which could be a false alarm.
};

/// Slower, Faster, WithinNoise or TooFewRuns.
SpeedVerdict test_for_change(const std::vector<double>& before, const std::vector<double>& after,
                             const NoiseMargins& margins);

}  // namespace etlens
