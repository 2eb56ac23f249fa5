#include <algorithm>
#include <cmath>

#include <etlens/analysis/diff/significance.h>
#include <etlens/core/statistics.h>

namespace etlens {
namespace {

constexpr double kFalseAlarmRate = 0.01;

// Mann and Whitney's test: how likely chance is to let one side win so many of the n * m pairs.
double chance_of_wins(double wins, size_t n, size_t m) {
  const auto pairs = static_cast<double>(n * m);
  const double deviation = std::sqrt(pairs * static_cast<double>(n + m + 1) / 12);
  return std::erfc((wins - pairs / 2) / deviation / std::sqrt(2.0)) / 2;
}

bool is_slower_by(double ratio, std::vector<double> fast, const std::vector<double>& slow,
                  double significance) {
  for (double& time : fast) time *= ratio;
  // Disturbances come in bursts, which a rank test takes for evidence. But they only add time, so
  // even the quick calls of the slow side must be slower than a typical call of the other.
  if (distribution_of(slow).p10 <= distribution_of(fast).p50) return false;
  std::sort(fast.begin(), fast.end());
  double wins = 0;
  for (const double time : slow) {
    wins += static_cast<double>(std::lower_bound(fast.begin(), fast.end(), time) - fast.begin());
  }
  return chance_of_wins(wins, fast.size(), slow.size()) < significance;
}

}  // namespace

SpeedVerdict test_for_change(const std::vector<double>& before, const std::vector<double>& after,
                             const NoiseMargins& margins) {
  const double significance =
      kFalseAlarmRate / static_cast<double>(std::max<size_t>(margins.tests, 1));
  const size_t n = before.size();
  const size_t m = after.size();
  if (std::min(n, m) < kFewestRunsToTest ||
      chance_of_wins(static_cast<double>(n * m), n, m) >= significance) {
    return SpeedVerdict::TooFewRuns;
  }
  if (is_slower_by(margins.slower, before, after, significance)) return SpeedVerdict::Slower;
  if (is_slower_by(1 / margins.faster, after, before, significance)) return SpeedVerdict::Faster;
  return SpeedVerdict::WithinNoise;
}

}  // namespace etlens
