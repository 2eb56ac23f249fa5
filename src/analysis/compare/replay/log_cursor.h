// Reads a call's log in the order of the graph's nodes, which is not quite that of the
// instructions.
#pragma once

#include <deque>

#include <etlens/analysis/compare/replay/opened_call.h>
#include <etlens/analysis/compare/values/tracked_value.h>
#include <etlens/analysis/join/node_sites.h>

namespace etlens::comparing {

/// One run of an instruction.
struct InstructionRun {
  LogEntry entry;
  std::vector<bool> is_claimed;  // For each logged value, whether a graph value is matched with it.
  std::set<std::string_view> bound_names;  // The graph values already sought among its inputs.

  // If a delegate's payload, run here, reproduces the logged outputs, its own outputs replace them
  // in `entry`. Nodes inside the call then read `outputs_inside`, and those outside it `logged`.
  bool was_opened = false;
  std::shared_ptr<OpenedCall> opened;
  std::vector<Value> logged;
  std::map<std::string_view, TrackedValue> outputs_inside;

  bool shows_inside() const { return opened && opened->reproduces_run(); }
};

class LogCursor {
 public:
  LogCursor(const NodeSites& sites, CallLog log) : sites_(sites), log_(std::move(log)) {}

  const NodeSites& sites() const { return sites_; }

  /// The current run of `instruction`, which is the node's site or one of its candidates. Null if
  /// the log lacks it. It lasts until `done_with` is called on the instruction's last node.
  InstructionRun* run_of(const Node& node, int32_t instruction);
  void done_with(const Node& node);

  /// Whether the next unread instruction belongs to `body`.
  bool enters(const Graph& body);

  /// Reads the rest of the log, and returns the method's outputs.
  std::vector<Value> finish();

  /// The instruction at which the call failed, once the log has been read that far.
  const std::optional<LogEntry>& failed() const { return failed_; }

 private:
  bool read_ahead();

  const NodeSites& sites_;
  CallLog log_;
  std::deque<LogEntry> ahead_;
  std::map<int32_t, InstructionRun> current_;  // By instruction.
  std::optional<LogEntry> failed_;
  std::vector<Value> outputs_;
};

}  // namespace etlens::comparing
