#include <chrono>
#include <cmath>
#include <random>

#include <etlens/analysis/diff/budget.h>
#include <etlens/analysis/diff/turns.h>
#include <etlens/core/progress.h>

namespace etlens {
namespace {

using PreparedPair = std::array<std::shared_ptr<const devices::Call>, 2>;

constexpr std::chrono::milliseconds kRoundLength{150};
constexpr size_t kFewestTurns = 4;
constexpr size_t kMostTurns = 500;
constexpr size_t kFewestRounds = 10;
constexpr size_t kMostRounds = 300;
constexpr std::chrono::seconds kLongestTiming{90};

// Student's t for a two-sided 99%, by Fisher's expansion around the normal quantile.
double t_quantile(double freedom) {
  constexpr double kZ = 2.5758;
  return kZ * (1 + (kZ * kZ + 1) / (4 * freedom) +
               (5 * std::pow(kZ, 4) + 16 * kZ * kZ + 3) / (96 * freedom * freedom));
}

// Whichever goes `first` is loaded first, and so gets other memory.
PreparedPair prepared(devices::Device& device, const CallPair& calls, size_t first) {
  PreparedPair pair;
  for (const size_t side : {first, 1 - first})
    pair[side] = device.prepare(side, calls[side].method, calls[side].inputs);
  return pair;
}

// Disturbances only add time. So a turn counts its quickest call, less what other work took of it.
double undisturbed_ms(std::span<const devices::CallTime> calls) {
  const devices::CallTime& best = *std::ranges::min_element(calls, {}, &devices::CallTime::ms);
  return best.preempted_ms < best.ms ? best.ms - best.preempted_ms : best.ms;
}

// Who goes first is drawn for each turn, since a pattern could fall in step with the scheduler's.
std::array<std::vector<double>, 2> take_turns(devices::Device& device, const PreparedPair& pair,
                                              size_t turns, size_t calls_per_turn) {
  std::vector<size_t> firsts(turns);
  std::fill_n(firsts.begin(), turns / 2, 1);
  std::ranges::shuffle(firsts, std::mt19937(std::random_device()()));
  std::vector<std::shared_ptr<const devices::Call>> order;
  for (const size_t first : firsts) {
    for (const size_t side : {first, 1 - first})
      order.insert(order.end(), calls_per_turn, pair[side]);
  }
  const std::vector<devices::CallTime> times = device.run(order);
  std::array<std::vector<double>, 2> by_side;
  for (size_t i = 0; i < order.size(); i += calls_per_turn) {
    by_side[order[i] == pair[0] ? 0 : 1].push_back(
        undisturbed_ms(std::span(times).subspan(i, calls_per_turn)));
  }
  return by_side;
}

size_t even_count_within(double wanted, double fewest, double most) {
  return 2 * static_cast<size_t>(std::clamp(wanted, fewest, most) / 2);
}

// A load may be lucky or unlucky in its memory for as long as it lasts, so only rounds are
// independent. A few are far off, so this is their trimmed mean, with Yuen's interval.
void estimate_ratio(std::vector<double> log_ratios, TurnTimes& times) {
  std::ranges::sort(log_ratios);
  const auto cut = static_cast<ptrdiff_t>(log_ratios.size() / 5);
  const std::vector<double> kept(log_ratios.begin() + cut, log_ratios.end() - cut);
  for (double& each : log_ratios) each = std::clamp(each, kept.front(), kept.back());
  const double winsorized_mean = distribution_of(log_ratios).avg;
  double squares = 0;
  for (const double each : log_ratios) squares += std::pow(each - winsorized_mean, 2);
  const auto count = static_cast<double>(kept.size());
  const double margin = t_quantile(count - 1) * std::sqrt(squares / (count - 1) / count);
  const double mean = distribution_of(kept).avg;
  times.rounds = log_ratios.size();
  times.ratio = std::exp(mean);
  times.low = std::exp(mean - margin);
  times.high = std::exp(mean + margin);
}

}  // namespace

TurnTimes time_in_turns(devices::Device& device, const CallPair& calls,
                        const std::optional<std::string>& max_latency) {
  constexpr double kShortCallMs = 20;
  constexpr double kClockStepMs = 1e-6;
  const auto deadline = std::chrono::steady_clock::now() + kLongestTiming;
  Phase phase(format("timing {} in turns on {}", calls[1].method, device.name()));
  std::array<std::vector<double>, 2> all;
  std::vector<double> log_ratios;  // The median of each round.
  TurnTimes times;
  size_t turns = kFewestTurns;
  const auto is_decided = [&] {
    return !max_latency || Budget(BudgetCheck::Subject::Latency, *max_latency).is_decided_by(times);
  };
  while (times.rounds < kFewestRounds || (!is_decided() && times.rounds < kMostRounds &&
                                          std::chrono::steady_clock::now() < deadline)) {
    device.reset(0);
    device.reset(1);
    const PreparedPair pair = prepared(device, calls, log_ratios.size() % 2);
    const double warm_up_ms = take_turns(device, pair, 1, 1)[0][0];
    const size_t calls_per_turn =
        (all[0].empty() ? warm_up_ms : times.old_median) < kShortCallMs ? 2 : 1;
    const auto start = std::chrono::steady_clock::now();
    const auto round = take_turns(device, pair, turns, calls_per_turn);
    // By our clock, as a runner may take far longer over a turn than its calls do.
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    turns = even_count_within(static_cast<double>(turns) * (kRoundLength / taken), kFewestTurns,
                              kMostTurns);
    std::vector<double> ratios(round[0].size());
    for (size_t i = 0; i < ratios.size(); ++i)
      ratios[i] = std::log((round[1][i] + kClockStepMs) / (round[0][i] + kClockStepMs));
    log_ratios.push_back(distribution_of(std::move(ratios)).p50);
    for (const size_t side : {0, 1})
      all[side].insert(all[side].end(), round[side].begin(), round[side].end());
    times.old_median = distribution_of(all[0]).p50;
    if (log_ratios.size() > 1) estimate_ratio(log_ratios, times);
    phase.advance();
  }
  times.new_median = distribution_of(all[1]).p50;
  times.calls = all[0].size();
  return times;
}

std::array<File, 2> trace_in_turns(devices::Device& device, std::span<const CallPair> pairs,
                                   std::span<const TurnTimes> times) {
  constexpr double kTracingMs = 1000;
  const Phase phase("tracing in turns on " + device.name());
  device.reset(0, {.has_events = true});
  device.reset(1, {.has_events = true});
  for (size_t i = 0; i < pairs.size(); ++i) {
    const double turn_ms = times[i].old_median + times[i].new_median;
    take_turns(device, prepared(device, pairs[i], 0),
               even_count_within(kTracingMs / turn_ms, 12, 40), 1);
  }
  return {device.trace(0).trace, device.trace(1).trace};
}

}  // namespace etlens
