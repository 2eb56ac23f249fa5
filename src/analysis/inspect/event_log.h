// Every timed event of many traces, a trace at a time, for tools that query tables.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <etlens/analysis/inspect/profile.h>
#include <etlens/analysis/inspect/trace_walk.h>

namespace etlens {

/// What the occurrences of an event share. It points into the trace's inspection.
struct EventKind {
  const InspectedBlock* block = nullptr;
  const InspectedEvent* event = nullptr;
  const Attribution* place = nullptr;
  /// Its row in the profile. Empty for an event that encloses others, so those with one add up.
  std::string layer;
  std::string_view unit;
};

/// Python reads these as they lie in memory.
struct Occurrence {
  uint32_t kind = 0;
  int32_t call = -1;  // Among the trace's calls, with those that were skipped. Negative for a load.
  uint64_t start = 0;  // In the device's ticks.
  double duration = 0;
};

struct EventLog {
  const Trace* trace = nullptr;
  std::vector<EventKind> kinds;
  std::vector<Occurrence> occurrences;  // In the order of the trace.
};

class EventReader {
 public:
  /// Reads each trace once, for its labels. Only events that lie in `module` are kept.
  EventReader(TraceSet set, InspectOptions options, std::optional<std::string> module);

  /// Those of any trace.
  const std::vector<std::string>& label_keys() const { return label_keys_; }

  /// As TraceWalk's. The log lasts until the next call.
  std::optional<EventLog> next();

  TraceRemarks remarks() const { return walk_.remarks(); }

 private:
  TraceWalk walk_;
  std::optional<std::string> module_;
  std::vector<std::string> label_keys_;
};

}  // namespace etlens
