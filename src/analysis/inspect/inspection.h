// A trace's events, merged over runs and joined with the model.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <etlens/analysis/inspect/attribution.h>
#include <etlens/api/input_files.h>
#include <etlens/core/statistics.h>

namespace etlens {

struct InspectOptions {
  std::optional<TimeUnit> source_unit;  // What the trace says, or else nanoseconds.
  std::optional<TimeUnit> unit;         // Milliseconds, or cycles for a trace in cycles.
  std::string method;                   // Keeps only this method's calls.
  size_t skipped_calls = 0;             // Leaves out this many first calls, as a warm-up.
  size_t run = 0;                       // Which run of each block gives the values.
  std::optional<size_t> test_case;      // Which of the record's reference outputs apply.
  bool splits_by_shapes = true;         // Upstream's Inspector does not.
  /// Leaves out the values, and gives shapes even if all calls have the same: another trace's may
  /// not.
  bool is_one_of_many = false;
};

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

struct InspectedEvent {
  MergedEvent merged;
  Attribution attribution;
  std::vector<Value> values;
  std::optional<Fate> fate;
};

struct InspectedOutput {
  Value value;
  std::optional<Value> reference;
  std::optional<Deviation> deviation;  // When both have data, and one shape.
};

struct AllocatorUse {
  std::string allocator;
  size_t count = 0;
  uint64_t bytes = 0;
};

struct InspectedBlock {
  std::string name;
  std::string method;  // Empty when unknown.
  int32_t bundled_input_index = -1;
  bool is_call = false;        // Its runs execute a method, and do not just load one.
  bool is_truncated = false;   // The tracer dropped some of its events.
  bool is_unfinished = false;  // Its calls have no end: they failed, or that event was dropped.
  std::vector<size_t> runs;    // Indices into Trace::runs.
  std::vector<InspectedEvent> events;
  std::vector<Value> inputs;
  std::vector<InspectedOutput> outputs;
  std::vector<AllocatorUse> allocations;     // In the same run as the values.
  std::shared_ptr<const MethodGraph> graph;  // Owns the events' nodes.
  std::string shapes;  // Usually empty unless the method's calls differ in them.
};

struct Inspection {
  TimeUnit unit = TimeUnit::Milliseconds;
  std::vector<InspectedBlock> blocks;
  std::vector<std::string> warnings;  // What the tracer lost.
  std::vector<std::string> notes;     // What a reader should know before trusting the numbers.
  Labels labels;
};

/// `record` and `program` may be null. Throws if the trace is empty, or is not of those files.
Inspection inspect(const Trace& trace, const Record* record, const Program* program,
                   const InspectOptions& options = {});

}  // namespace etlens
