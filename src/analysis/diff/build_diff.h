// What changed between two builds of a model. docs/diff.md explains it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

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

struct LatencyDiff {
  LatencyChange total;
  size_t old_runs = 0;  // Without the warm-up.
  size_t new_runs = 0;
  double machine_factor = 1;  // The ratio of new to old times that is put down to the machine.
  std::vector<LayerLatency> layers;  // The largest difference first.
};

struct MethodDiff {
  std::string name;
  OldAndNew<uint64_t> operators;
  OldAndNew<uint64_t> delegated_operators;
  OldAndNew<uint64_t> delegate_calls;
  OldAndNew<uint64_t> arena_bytes;
  std::vector<GraphChange> changes;
  std::optional<LatencyDiff> latency;  // If either build was traced.
};

struct BudgetCheck {
  /// The last two are latencies above a relative limit, which the runs do not show to be slower.
  enum class Status { Met, Exceeded, WithinNoise, TooFewRuns };
  enum class Subject { Size, Arena, Latency };

  Subject subject = Subject::Size;
  std::string method;  // Empty for the size.
  std::string budget;  // As it was given.
  double limit = 0;    // These two are in bytes, or in the unit of time.
  double value = 0;
  Status status = Status::Met;
};

struct BuildDiff {
  OldAndNew<uint64_t> file_bytes;  // The program and its .ptd files.
  TimeUnit unit = TimeUnit::Milliseconds;
  std::vector<MethodDiff> methods;
  std::vector<BudgetCheck> budgets;
  std::vector<std::string> notes;

  bool exceeds_a_budget() const {
    for (const BudgetCheck& check : budgets) {
      if (check.status == BudgetCheck::Status::Exceeded) return true;
    }
    return false;
  }
};

}  // namespace etlens
