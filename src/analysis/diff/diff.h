// Compares two builds of a model, and holds the new one to its budgets.
#pragma once

#include <etlens/api/input_files.h>
#include <etlens/core/statistics.h>
#include <etlens/trace/time_unit.h>

namespace etlens {

/// A figure of each build. It is absent where the files do not give it.
template <class T>
struct OldAndNew {
  std::optional<T> before;
  std::optional<T> after;
};

/// Neighbouring operators that changed in the same way, such as those of one layer.
struct GraphChange {
  enum class Kind { Inserted, Removed, Changed, Delegation };

  Kind kind = Kind::Changed;
  std::vector<std::string> modules;  // These three are the new build's, unless they were removed.
  std::vector<std::string> nodes;
  std::vector<std::string> ops;
  std::string detail;  // "f32[1, 8] -> f32[1, 16]".
};

enum class SpeedVerdict { WithinNoise, Slower, Faster, TooFewRuns, OnlyOld, OnlyNew };

struct LatencyChange {
  OldAndNew<double> median;
  SpeedVerdict verdict = SpeedVerdict::WithinNoise;
};

/// A module, a delegate call, or an operator that lies in neither.
struct LayerLatency {
  std::string name;
  std::string old_name;  // Empty if it is new.
  LatencyChange time;
};

/// The calls of two builds that ran in turns, so that whatever slowed the machine slowed both.
struct TurnTimes {
  double old_median = 0;  // In milliseconds.
  double new_median = 0;
  size_t calls = 0;   // Of each build.
  size_t rounds = 0;  // Each of which loaded both anew.
  double ratio = 1;   // Of a new call to the old one next to it.
  double low = 1;     // The ratio lies between these two, with a confidence of 99%.
  double high = 1;

  /// Whether the ratio is known well enough to judge by, even near a limit.
  bool is_precise() const { return high <= ratio * 1.015; }
};

struct LatencyDiff {
  std::string shapes;  // Empty unless the method's calls differ in them.
  LatencyChange total;
  size_t old_runs = 0;  // Without the warm-up.
  size_t new_runs = 0;
  size_t old_unfinished = 0;  // Calls that failed, or whose end the tracer lost.
  size_t new_unfinished = 0;
  double machine_factor =
      1;  // The ratio of new to old times that `noise` puts down to the machine.
  std::vector<LayerLatency> layers;  // The largest difference first.
  std::optional<TurnTimes> turns;    // If there are any, they give `total`.
};

struct MethodDiff {
  std::string name;
  OldAndNew<uint64_t> operators;
  OldAndNew<uint64_t> delegated_operators;
  OldAndNew<uint64_t> delegate_calls;
  OldAndNew<uint64_t> arena_bytes;
  std::vector<GraphChange> changes;
  std::optional<LatencyDiff> latency;  // If either build was traced. Of the commonest shapes.
  std::vector<LatencyDiff> other_shapes;
};

/// A weight of the new build that the old one does not have with the same values.
struct WeightChange {
  std::string name;
  std::optional<std::string> module;
  std::string type;
  std::string old_type;                // Empty if the weight is new.
  std::optional<Deviation> deviation;  // From the old one, if both have numbers of one shape.
  NonFiniteCounts non_finite;
};

struct BudgetCheck {
  enum class Status {
    Met,
    Exceeded,
    WithinNoise,  ///< Above the limit, by no more than the user puts down to the machine.
    // The rest say why it could not be judged.
    TooFewRuns,
    FailedCalls,
    MissingWeights,
    NotMeasured,
  };
  enum class Subject { Size, Arena, Latency };

  Subject subject = Subject::Size;
  std::string method;           // Empty for the size.
  std::string budget;           // As it was given.
  std::optional<double> limit;  // These two are in bytes, or in the unit of time.
  std::optional<double> value;
  Status status = Status::Met;
  std::string reason;  // Why it could not be judged, and the remedy.

  bool is_judged() const { return status < Status::TooFewRuns; }
};

struct BuildDiff {
  OldAndNew<uint64_t> file_bytes;  // The program and its .ptd files.
  OldAndNew<uint64_t>
      missing_bytes;  // Of weights whose .ptd was not given. Absent if none is missing.
  TimeUnit unit = TimeUnit::Milliseconds;
  std::string tracing_difference;  // Why two traces' times cannot be compared, or empty.
  std::vector<MethodDiff> methods;
  std::optional<std::vector<WeightChange>>
      weights;  // If they were compared. Those with NaNs first.
  std::vector<BudgetCheck> budgets;
  std::vector<std::string> notes;

  bool exceeds_a_budget() const {
    return std::any_of(budgets.begin(), budgets.end(), [](const BudgetCheck& check) {
      return check.status == BudgetCheck::Status::Exceeded;
    });
  }

  bool judges_every_budget() const {
    return std::all_of(budgets.begin(), budgets.end(),
                       [](const BudgetCheck& check) { return check.is_judged(); });
  }
};

struct DiffOptions {
  std::string method;  // Keeps only this one.
  std::optional<TimeUnit> source_unit;
  /// By how much the machine's speed may differ between the two traces. By default, not at all.
  std::optional<double> noise_percent;
  /// Such as "12MB", "20ms" or "+5%".
  std::optional<std::string> max_size;
  std::optional<std::string> max_arena;
  std::optional<std::string> max_latency;
};

/// Each build is any of a .pt2, a program, its weights, its record and a trace. Throws if a budget
/// cannot be read, or no file to check it is given. A budget that the files leave open is not met.
/// `turns` has times by the name of the new build's method, which then count in place of the
/// traces'.
BuildDiff diff_builds(const std::vector<FileSource>& old_files,
                      const std::vector<FileSource>& new_files, const DiffOptions& options = {},
                      const std::map<std::string, TurnTimes>& turns = {});

/// Throws if a budget or the noise cannot be read, as `diff_builds` would.
void check_diff_options(const DiffOptions& options);

}  // namespace etlens
