// Hands out a call's log in the order of the graph, which is not quite that of the instructions.
#pragma once

#include <deque>

#include <etlens/analysis/compare/replay/opened_call.h>
#include <etlens/analysis/compare/values/tracked_value.h>
#include <etlens/analysis/join/node_sites.h>

namespace etlens::comparing {

/// One run of an instruction. A delegate call's arguments are claimed one by one, by its nodes.
struct InstructionRun {
  LogEntry entry;
  std::vector<bool> is_claimed;
  std::vector<std::string_view> bound_names;  // The values that were looked for among its inputs.

  // Of a delegate call whose blob etlens can run. If that reproduces the run, its outputs take the
  // place of the logged ones until those are needed outside the call.
  bool was_opened = false;
  std::shared_ptr<OpenedCall> opened;
  std::vector<Value> logged;
  std::map<std::string_view, TrackedValue> outputs_inside;

  bool shows_inside() const { return opened && opened->reproduces_run(); }
};

class LogCursor {
 public:
  LogCursor(const NodeSites& sites, CallLog& log) : sites_(sites), log_(log) {}

  const NodeSites& sites() const { return sites_; }

  /// The run of the instruction that goes with this run of the node, whose site or rival it is.
  /// Null if the log lacks it. It lasts until `done_with`.
  InstructionRun* run_of(const Node& node, int32_t instruction);
  void done_with(const Node& node);

  /// Whether the next instruction that nobody has asked for is one of `body`'s.
  bool enters(const Graph& body);

  /// Reads the rest of the log, and returns the method's outputs.
  std::vector<Value> finish();

  /// The instruction at which the call failed, once the log has been read that far.
  const std::optional<LogEntry>& failed() const { return failed_; }

 private:
  bool read_ahead();

  const NodeSites& sites_;
  CallLog& log_;
  std::deque<LogEntry> ahead_;
  std::map<int32_t, InstructionRun> current_;  // By instruction.
  std::optional<LogEntry> failed_;
};

}  // namespace etlens::comparing
