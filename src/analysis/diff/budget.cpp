#include <algorithm>

#include <etlens/analysis/diff/budget.h>
#include <etlens/analysis/diff/latency_diff.h>
#include <etlens/analysis/inspect/call_shapes.h>
#include <etlens/core/error.h>
#include <etlens/core/quantity.h>

namespace etlens {
namespace {

using CheckStatus = BudgetCheck::Status;

BudgetCheck unjudged(BudgetCheck check, CheckStatus status, std::string reason) {
  check.status = status;
  check.reason = std::move(reason);
  return check;
}

// Why one build's calls give no figure to go by, if they do not.
std::optional<BudgetCheck> doubt_calls(const BudgetCheck& check, std::string_view build,
                                       size_t runs, size_t unfinished,
                                       std::optional<double> median) {
  if (unfinished > 0) {
    return unjudged(check, CheckStatus::FailedCalls,
                    format("{} of the {} build failed, or lost events. Trace calls that all finish",
                           counted(unfinished, "call"), build));
  }
  if (!median) return std::nullopt;
  if (runs < kFewestRunsToTest) {
    return unjudged(check, CheckStatus::TooFewRuns,
                    format("the {} build has {} after the warm-up, which is too few runs to judge. "
                           "Trace 20 calls or more",
                           build, counted(runs, "call")));
  }
  if (*median > 0) return std::nullopt;
  return unjudged(check, CheckStatus::NotMeasured,
                  format("the {} build's calls take no time. Trace with a clock that runs", build));
}

bool decides(const TurnTimes& turns, double allowed_ratio) {
  return turns.is_precise() || allowed_ratio < turns.low || allowed_ratio > turns.high;
}

// The ratio of neighbouring calls is far steadier than that of the two medians.
BudgetCheck judged_in_turns(BudgetCheck check, double limit, const TurnTimes& turns) {
  const double allowed = limit / turns.old_median;
  check.value = turns.old_median * turns.ratio;
  check.status = turns.ratio > allowed ? CheckStatus::Exceeded : CheckStatus::Met;
  if (decides(turns, allowed)) return check;
  return unjudged(
      check, CheckStatus::TooFewRuns,
      format("after {} the change may still be anything from {:+.1f}% to {:+.1f}%. Try "
             "again when the device is quieter",
             counted(turns.rounds, "round"), 100 * (turns.low - 1), 100 * (turns.high - 1)));
}

}  // namespace

std::string_view name_of(BudgetCheck::Subject subject) {
  if (subject == BudgetCheck::Subject::Size) return "size";
  return subject == BudgetCheck::Subject::Arena ? "arena" : "latency";
}

Budget::Budget(BudgetCheck::Subject subject, std::string text)
    : subject_(subject), text_(std::move(text)) {
  if (read(text_)) return;
  throw Error(format("'{}' is not a budget for the {}", text_, name_of(subject)),
              subject == BudgetCheck::Subject::Latency
                  ? "Give a limit such as 20ms, or a growth such as +5% or +1ms"
                  : "Give a limit such as 4096, 12MB or 1.5MiB, or a growth such as +5% or +10KB");
}

bool Budget::read(std::string_view text) {
  is_relative_ = text.starts_with('+');
  if (is_relative_) text.remove_prefix(1);
  const std::optional<Quantity> quantity = parse_quantity(text);
  if (!quantity) return false;
  amount_ = quantity->amount;
  is_percent_ = quantity->unit == "%";
  if (is_percent_) return is_relative_;  // A bare "5%" could mean a twentieth of the old figure.
  if (subject_ != BudgetCheck::Subject::Latency) {
    const std::optional<double> bytes = quantity->bytes();
    amount_ = bytes.value_or(0);
    return bytes.has_value();
  }
  const std::optional<TimeUnit> time = time_unit_named(quantity->unit);
  counts_cycles_ = time == TimeUnit::Cycles;
  if (time && !counts_cycles_) amount_ /= ticks_per_unit(*time, TimeUnit::Milliseconds);
  return time.has_value();
}

template <class T>
BudgetCheck Budget::check_figure(const OldAndNew<T>& figure, const std::string& method) const {
  BudgetCheck check{subject_, method, text_};
  if (figure.after) check.value = static_cast<double>(*figure.after);
  if (figure.before || !is_relative_) {
    const double base = is_relative_ ? static_cast<double>(*figure.before) : 0;
    check.limit = base + (is_percent_ ? base * amount_ / 100 : amount_);
  }
  if (!check.value || !check.limit) {
    return unjudged(
        check, CheckStatus::NotMeasured,
        format("the {} build has no figure for it. Measure it in both builds, or choose "
               "another with --method",
               check.value ? "old" : "new"));
  }
  constexpr double kRounding = 1 + 1e-12;  // So that 1.001KB allows 1,001 bytes.
  if (*check.value > *check.limit * kRounding) check.status = CheckStatus::Exceeded;
  return check;
}

bool Budget::is_decided_by(const TurnTimes& turns) const {
  const BudgetCheck check = check_figure(OldAndNew<double>{turns.old_median, turns.new_median}, "");
  return !is_relative_ || decides(turns, check.limit.value() / turns.old_median);
}

BudgetCheck Budget::check_size(const BuildDiff& diff) const {
  BudgetCheck check = check_figure(diff.file_bytes, "");
  const OldAndNew<uint64_t>& missing = diff.missing_bytes;
  if (!missing.after && !(is_relative_ && missing.before)) return check;
  return unjudged(check, CheckStatus::MissingWeights,
                  format("the {} build needs {} of weights that were not given. Give a folder with "
                         "the program and its .ptd files",
                         missing.after ? "new" : "old",
                         byte_size(missing.after.value_or(missing.before.value_or(0)))));
}

BudgetCheck Budget::check_latency(const BuildDiff& diff, const std::string& method,
                                  const LatencyDiff& latency, double noise) const {
  require(is_percent_ || counts_cycles_ == (diff.unit == TimeUnit::Cycles),
          "the latency budget '{}' does not fit times in {}", text_, name_of(diff.unit));
  const OldAndNew<double>& median = latency.total.median;
  BudgetCheck check = check_figure(median, with_shapes(method, latency.shapes));
  if (const auto doubt =
          doubt_calls(check, "new", latency.new_runs, latency.new_unfinished, median.after)) {
    return *doubt;
  }
  if (!is_relative_) return check;
  if (const auto doubt =
          doubt_calls(check, "old", latency.old_runs, latency.old_unfinished, median.before)) {
    return *doubt;
  }
  if (latency.turns && check.limit) return judged_in_turns(check, *check.limit, *latency.turns);
  if (!diff.tracing_difference.empty()) {
    return unjudged(check, CheckStatus::NotMeasured,
                    diff.tracing_difference + ". Trace both builds in the same way");
  }
  if (check.status != CheckStatus::Exceeded || *check.value > *check.limit * (1 + noise))
    return check;
  if (noise > 0 && (latency.total.verdict != SpeedVerdict::Slower ||
                    *check.value <= *check.limit * latency.machine_factor)) {
    check.status = CheckStatus::WithinNoise;
  }
  return check;
}

std::vector<BudgetCheck> Budget::check(const BuildDiff& diff, double noise) const {
  std::vector<BudgetCheck> checks;
  if (subject_ == BudgetCheck::Subject::Size) checks.push_back(check_size(diff));
  for (const MethodDiff& method : diff.methods) {
    const OldAndNew<uint64_t>& arena = method.arena_bytes;
    if (arena.before && !arena.after && diff.file_bytes.after) continue;  // It was removed.
    if (subject_ == BudgetCheck::Subject::Arena && arena.after) {
      checks.push_back(check_figure(arena, method.name));
    } else if (subject_ == BudgetCheck::Subject::Latency && method.latency) {
      checks.push_back(check_latency(diff, method.name, *method.latency, noise));
      for (const LatencyDiff& other : method.other_shapes)
        checks.push_back(check_latency(diff, method.name, other, noise));
    }
  }
  const auto has_figures = [](const BudgetCheck& check) {
    return (check.value && check.limit) || check.status != CheckStatus::NotMeasured;
  };
  if (std::any_of(checks.begin(), checks.end(), has_figures)) return checks;
  throw Error(format("the {} budget needs {} of {}", name_of(subject_),
                     subject_ == BudgetCheck::Subject::Latency ? "a trace" : "the program (.pte)",
                     is_relative_ ? "each build" : "the new build"),
              "Give two folders, each with the files of one build");
}

}  // namespace etlens
