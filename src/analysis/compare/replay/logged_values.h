// Matches the values that an instruction logged with values of the graph.
//
// A delegate call logs its arguments in an order of its own. The graph's edges say which values
// enter and leave it, and those are matched with the log by type, and then by their elements.
#pragma once

#include <etlens/analysis/compare/replay/replay.h>

namespace etlens::comparing {

struct LoggedResult {
  Tensor tensor;
  size_t position = 0;
  bool is_uncertain = false;  // A mismatch may only mean that this is another value.
};

/// What the instruction logged for a result of the step, if anything. `unit` is null for a kernel.
std::optional<LoggedResult> logged_result(const Step& step, size_t result, const NodeSite& site,
                                          const DelegateUnit* unit, const InstructionRun& run);

/// Picks, among a site's candidates, the instruction that logged the step's computed result.
ChosenSite choose_site(const Step& step, const NodeSite& site, LogCursor& cursor,
                       ToleranceChecker& checker);

/// Replaces the step's operands from outside the delegate call with the inputs that it logged.
void bind_delegate_inputs(const DelegateUnit& unit, InstructionRun& run, CheckedStep& checked);

Dims without_ones(const Dims& sizes);

/// `logged` in the shape of `tracked` if both have one element, and else as it is.
Tensor shaped_like(const Tensor& logged, const TrackedValue& tracked);

/// An image as it looks if passed channels-last but read as contiguous, and the other way round.
std::vector<Tensor> misreadings_of(const Tensor& tensor);

}  // namespace etlens::comparing
