// The profiles of many traces, merged for each group of traces that share some labels.
#pragma once

#include <set>
#include <string>
#include <vector>

#include <etlens/analysis/inspect/profile.h>
#include <etlens/analysis/inspect/trace_walk.h>

namespace etlens {

struct TraceGroup {
  std::vector<std::string> values;  // One for each key. Empty where its traces lack that label.
  size_t traces = 0;
  std::set<std::string> runtimes;  // With the empty text if a trace does not say, as is the next.
  std::set<std::string> devices;

  /// "Pixel 8 / v2". It is "all" if there are no keys.
  std::string name() const;
};

/// A group's calls of one method. Percentiles are within QuantileSketch::kRelativeError.
struct GroupProfile {
  size_t group = 0;
  size_t traces = 0;
  Profile profile;
};

/// A layer that is slow in one group, beyond what that group's overall speed explains.
struct Outlier {
  size_t group = 0;
  ProfileRow row;
  double expected = 0;  // Its median, if it were as slow as the group's other layers.

  double factor() const { return row.time.p50 / expected; }
};

/// What can be set side by side: the calls of one method, on one set of shapes, in one unit.
struct GroupedMethod {
  std::string name;
  std::string shapes;
  TimeUnit unit = TimeUnit::Milliseconds;
  std::vector<GroupProfile> profiles;  // Their rows' `layer` runs from the costliest to `layers`.
  size_t layers = 0;
  std::vector<Outlier> outliers;  // The costliest first.
  size_t judged_groups = 0;       // How many could be searched for outliers.

  /// For each layer, its row in each profile, or null.
  std::vector<std::vector<const ProfileRow*>> rows_by_layer() const;

  /// Null unless that row of the group is one.
  const Outlier* find_outlier(size_t group, const ProfileRow& row) const;
};

struct TraceGroups {
  std::vector<std::string> keys;
  std::vector<TraceGroup> groups;  // By their values.
  std::vector<GroupedMethod> methods;
  TraceRemarks remarks;
  FoundTrace first;  // Of those that were read.

  size_t count_traces() const;
};

/// Its memory grows with the groups and their layers, and not with the traces. Throws if no trace
/// has one of the `keys`.
TraceGroups group_traces(TraceWalk& walk, const std::vector<std::string>& keys,
                         const ProfileOptions& options = {});

}  // namespace etlens
