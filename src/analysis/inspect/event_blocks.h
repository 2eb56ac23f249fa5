// Merges runs that did the same things into blocks, so that each event has a sample per run.
#pragma once

#include <string>
#include <vector>

#include <etlens/analysis/inspect/inspection.h>

namespace etlens {

struct EventBlock {
  std::string name;
  int32_t bundled_input_index = -1;
  std::vector<size_t> runs;  // Indices into Trace::runs.
  std::vector<MergedEvent> events;
};

/// Blocks and events are in the order of upstream's Inspector: blocks as first seen, and events
/// grouped by their site. Durations are in `unit`, from ticks in `source` or in the unit that an
/// event's name gives. The first `skipped_calls` runs that execute a method are left out. `shapes`
/// is empty, or has a label for each run, and runs of different labels then stay apart.
std::vector<EventBlock> merge_runs(const Trace& trace, TimeUnit source, TimeUnit unit,
                                   size_t skipped_calls = 0,
                                   std::span<const std::string> shapes = {});

/// What the trace's clock counts.
TimeUnit source_unit_of(const Trace& trace, const InspectOptions& options);

/// How many of the event's ticks make one of the unit that its samples are in.
double ticks_per_sample_unit(const MergedEvent& event, TimeUnit source, TimeUnit unit);

/// Whether it did just what `previous` did, by the ids of the names.
bool repeats(const Run& run, const Run& previous);

struct SiteHash {
  size_t operator()(const Site& site) const;
};

}  // namespace etlens
