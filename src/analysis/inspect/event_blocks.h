// Merges runs that did the same things into blocks, so that each event has a sample per run.
#pragma once

#include <string>
#include <vector>

#include <etlens/trace/trace.h>

namespace etlens {

struct MergedEvent {
  Site site;
  std::string name;  // For a backend's own event, its id as text.
  /// One sample each time that it happened, so several per run in a loop. Empty for an event that
  /// holds only values.
  std::vector<double> durations;
  std::vector<const Span*> spans;          // The same samples, in the trace.
  std::vector<double> run_totals;          // One per run of the block.
  std::vector<std::string_view> metadata;  // The samples' metadata, where there is any.
};

struct EventBlock {
  std::string name;
  int32_t bundled_input_index = -1;
  std::vector<size_t> runs;  // Indices into Trace::runs.
  std::vector<MergedEvent> events;
};

/// Blocks and events are in the order of upstream's Inspector: blocks as first seen, and events
/// grouped by their site. Durations are ticks divided by `ticks_per_unit`. The first
/// `skipped_calls` runs that execute a method are left out.
std::vector<EventBlock> merge_runs(const Trace& trace, double ticks_per_unit,
                                   size_t skipped_calls = 0);

struct SiteHash {
  size_t operator()(const Site& site) const;
};

}  // namespace etlens
