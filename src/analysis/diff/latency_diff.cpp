#include <algorithm>
#include <cmath>

#include <etlens/analysis/diff/latency_diff.h>
#include <etlens/analysis/diff/layer_times.h>

namespace etlens {
namespace {

constexpr double kSmallestLayerEffect = 0.01;  // As a share of the whole call.
constexpr double kSmallestTotalEffect = 0.02;
constexpr double kUnexplainedTotalEffect = 0.25;
constexpr double kClockStepMs = 0.0015;  // A delegate's times may be whole microseconds.
constexpr double kFalseAlarmRate = 0.01;

struct NoiseMargins {
  double slower = 1;  // The ratios of new to old that a change must pass.
  double faster = 1;
  size_t tests = 1;  // How many are made at once, each of which could be a false alarm.
};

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

// Slower, Faster, WithinNoise or TooFewRuns.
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

// Without a span around the whole call, its instructions add up to it.
std::vector<double> call_lengths_of(const MethodOverview& method) {
  std::vector<double> lengths;
  for (const TimelineCall& call : method.timeline) {
    double& length = lengths.emplace_back();
    for (const TimelineSlice& slice : call.slices) {
      if (slice.depth == 0) length += slice.duration;
    }
  }
  return lengths;
}

// The first tenth of the calls, and at least one, but never the only one.
std::vector<double> without_warm_up(std::vector<double> times) {
  if (times.size() > 1) {
    times.erase(times.begin(), times.begin() + std::max<ptrdiff_t>(std::ssize(times) / 10, 1));
  }
  return times;
}

LatencyChange untested_change(const std::vector<double>& before, const std::vector<double>& after) {
  LatencyChange change;
  if (!before.empty()) change.median.before = distribution_of(before).p50;
  if (!after.empty()) change.median.after = distribution_of(after).p50;
  if (before.empty()) change.verdict = SpeedVerdict::OnlyNew;
  if (after.empty()) change.verdict = SpeedVerdict::OnlyOld;
  return change;
}

double added_time(const LatencyChange& change) {
  return change.median.after.value_or(0) - change.median.before.value_or(0);
}

// A change to the build moves some layers, and a change in the machine moves them all. Layers far
// below the average length say more about the clock than about either.
double machine_factor_of(const std::vector<LayerLatency>& layers,
                         const std::vector<LayerTimes>& times, double call, double noise) {
  std::vector<double> ratios;
  for (size_t i = 0; i < layers.size(); ++i) {
    const OldAndNew<double>& median = layers[i].time.median;
    if (times[i].does_same_work && median.before > call / static_cast<double>(10 * layers.size())) {
      ratios.push_back(*median.after / *median.before);
    }
  }
  return ratios.empty() ? 1 : std::clamp(distribution_of(ratios).p50, 1 / (1 + noise), 1 + noise);
}

// How far a layer may stray from the machine's factor. A busy core slows some kernels more than
// others, so the more the machine changed, the further.
double layer_spread(double machine_factor, double noise) {
  constexpr double kSteadySpread = 0.5;
  return std::min(std::max(noise, kSmallestTotalEffect),
                  kSteadySpread + std::abs(std::log(machine_factor)));
}

// The machine may excuse a change, but never makes one out of equal times.
NoiseMargins margins_around(double machine_factor, double effect, size_t tests) {
  return {std::max(machine_factor, 1.0) * (1 + effect),
          std::min(machine_factor, 1.0) / (1 + effect), tests};
}

void add_layer_latencies(LatencyDiff& diff, std::vector<LayerTimes> times, double noise) {
  for (LayerTimes& layer : times) {
    layer.before = without_warm_up(std::move(layer.before));
    layer.after = without_warm_up(std::move(layer.after));
    diff.layers.push_back({layer.after.empty() ? layer.old_name : layer.new_name, layer.old_name,
                           untested_change(layer.before, layer.after)});
  }
  const double call = *diff.total.median.before;
  diff.machine_factor = machine_factor_of(diff.layers, times, call, noise);

  const double smallest = std::max(kSmallestLayerEffect * call, kClockStepMs);
  const size_t tests =
      std::count_if(diff.layers.begin(), diff.layers.end(), [&](const auto& layer) {
        return std::max(layer.time.median.before, layer.time.median.after) >= smallest;
      });
  const NoiseMargins margins =
      margins_around(diff.machine_factor, layer_spread(diff.machine_factor, noise), tests);
  for (size_t i = 0; i < times.size(); ++i) {
    LatencyChange& change = diff.layers[i].time;
    if (times[i].before.empty() || times[i].after.empty()) continue;
    change.verdict = test_for_change(times[i].before, times[i].after, margins);
    if (change.verdict != SpeedVerdict::TooFewRuns && std::abs(added_time(change)) < smallest) {
      change.verdict = SpeedVerdict::WithinNoise;
    }
  }
  std::stable_sort(diff.layers.begin(), diff.layers.end(), [](const auto& a, const auto& b) {
    return std::abs(added_time(a.time)) > std::abs(added_time(b.time));
  });
}

// A small change in the total counts only if layers that changed, came or went account for it.
NoiseMargins margins_for_total(const LatencyDiff& diff, double noise) {
  double explained = 0;
  for (const LayerLatency& layer : diff.layers) {
    const SpeedVerdict verdict = layer.time.verdict;
    if (verdict != SpeedVerdict::WithinNoise && verdict != SpeedVerdict::TooFewRuns) {
      explained += added_time(layer.time);
    }
  }
  const double smallest = kSmallestTotalEffect * *diff.total.median.before;
  const NoiseMargins narrow = margins_around(diff.machine_factor, kSmallestTotalEffect, 1);
  const NoiseMargins wide = margins_around(
      diff.machine_factor, std::clamp(noise, kSmallestTotalEffect, kUnexplainedTotalEffect), 1);
  return {(explained > smallest ? narrow : wide).slower,
          (explained < -smallest ? narrow : wide).faster};
}

}  // namespace

std::optional<LatencyDiff> diff_latency(const MethodOverview& before, const MethodOverview& after,
                                        const NodeMatching& matching, double noise) {
  const std::vector<double> old_calls = without_warm_up(call_lengths_of(before));
  const std::vector<double> new_calls = without_warm_up(call_lengths_of(after));
  if (before.calls == 0 && after.calls == 0) return std::nullopt;
  LatencyDiff diff{after.calls > 0 ? after.shapes : before.shapes,
                   untested_change(old_calls, new_calls),
                   old_calls.size(),
                   new_calls.size(),
                   before.unfinished_calls,
                   after.unfinished_calls};
  if (old_calls.empty() || new_calls.empty()) return diff;
  add_layer_latencies(diff, paired_layer_times(before, after, matching), noise);
  diff.total.verdict = test_for_change(old_calls, new_calls, margins_for_total(diff, noise));
  return diff;
}

void take_total_from(const TurnTimes& turns, MethodDiff& method) {
  method.other_shapes.clear();
  LatencyDiff& diff = method.latency ? *method.latency : method.latency.emplace();
  diff.turns = turns;
  diff.old_runs = diff.new_runs = turns.calls;
  diff.total = {{turns.old_median, turns.new_median}};
  if (turns.low > 1 && turns.ratio > 1 + kSmallestTotalEffect) {
    diff.total.verdict = SpeedVerdict::Slower;
  } else if (turns.high < 1 && turns.ratio < 1 / (1 + kSmallestTotalEffect)) {
    diff.total.verdict = SpeedVerdict::Faster;
  }
}

}  // namespace etlens
