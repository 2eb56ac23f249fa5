// Matches a call's log with the graph: instructions with nodes, and logged values with theirs.
//
// The graph's order is not quite that of the instructions, and a delegate call logs its arguments
// in an order of its own. So those are matched by type, and then by their elements.
#pragma once

#include <deque>

#include <etlens/analysis/compare/replay/opened_call.h>
#include <etlens/analysis/compare/values/tolerance.h>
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

struct LoggedResult {
  Tensor tensor;
  size_t position = 0;
  bool is_uncertain = false;  // A mismatch may only mean that this is another value.
};

/// What the instruction logged for a result of the step, if anything. `unit` is null for a kernel.
std::optional<LoggedResult> logged_result(const Step& step, size_t result, const NodeSite& site,
                                          const DelegateUnit* unit, const InstructionRun& run);

/// The candidate instruction that a node turned out to belong to.
struct ChosenSite {
  NodeSite site;
  bool shows_result = false;  // False for a node inside a delegate call.
  bool is_uncertain = false;
};

/// Picks, among a site's candidates, the instruction that logged the step's computed result.
ChosenSite choose_site(const Step& step, const NodeSite& site, LogCursor& cursor,
                       ToleranceChecker& checker);

/// Which of the method's inputs a delegate call logged as they were given, and which otherwise.
struct InputEvidence {
  InputMask confirmed;
  InputMask contradicted;
};

/// Replaces the step's operands from outside the delegate call with the inputs that it logged.
InputEvidence bind_delegate_inputs(const Step& step, const DelegateUnit& unit, InstructionRun& run);

/// `logged` in the shape of `tracked` if both have one element, and else as it is.
Tensor shaped_like(const Tensor& logged, const TrackedValue& tracked);

/// An image as it looks if passed channels-last but read as contiguous, and the other way round.
std::vector<Tensor> misreadings_of(const Tensor& tensor);

}  // namespace etlens::comparing
