// Merges runs that did the same things into blocks, so that each event has a sample per run.
#pragma once

#include <string>
#include <vector>

#include <etlens/trace/trace.h>

namespace etlens {

/// "us", from "RPC time (us)", as Qualcomm's backend names its events. Empty for most names.
std::string_view unit_in_name(std::string_view name);

struct MergedEvent {
  Site site;
  std::string name;  // For a backend's own event, its id as text.
  /// The unit of its samples, where that is not the blocks': "cycles" beside times, or "bytes".
  std::string_view own_unit;
  /// One sample each time that it happened, so several per run in a loop. Empty for an event that
  /// holds only values.
  std::vector<double> durations;
  std::vector<const Span*> spans;          // The same samples, in the trace.
  std::vector<double> run_totals;          // One per run of the block.
  std::vector<std::string_view> metadata;  // The samples' metadata, where there is any.

  /// Whether it is a figure that a backend reports, and no span on the trace's clock. Such figures
  /// may contain each other, so they cannot be added up.
  bool is_reported() const { return site.in_delegate() && !unit_in_name(name).empty(); }
};

struct EventBlock {
  std::string name;
  int32_t bundled_input_index = -1;
  std::vector<size_t> runs;  // Indices into Trace::runs.
  std::vector<MergedEvent> events;
};

/// Blocks and events are in the order of upstream's Inspector: blocks as first seen, and events
/// grouped by their site. Durations are in `unit`, from ticks in `source` or in the unit that an
/// event's name gives. The first `skipped_calls` runs that execute a method are left out.
std::vector<EventBlock> merge_runs(const Trace& trace, TimeUnit source, TimeUnit unit,
                                   size_t skipped_calls = 0);

struct SiteHash {
  size_t operator()(const Site& site) const;
};

}  // namespace etlens
