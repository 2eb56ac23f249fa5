// Which of the values that an instruction logged is which value of the graph.
//
// A delegate call logs its arguments in an order of its own. The graph's edges say which values
// enter and leave it, and those are matched with the log by type, and then by their elements.
#pragma once

#include <etlens/analysis/compare/replay/replay.h>

namespace etlens::comparing {

struct LoggedResult {
  Tensor tensor;
  size_t position = 0;
  bool is_uncertain = false;  // If it is not as expected, it may just be another value.
};

/// What the instruction logged for a result of the step, if anything. `unit` is null for a kernel.
std::optional<LoggedResult> logged_result(const Step& step, size_t result, const NodeSite& site,
                                          const DelegateUnit* unit, const InstructionRun& run);

/// The step's results must have been worked out, as far as they can be.
ChosenSite choose_site(const Step& step, const NodeSite& site, LogCursor& cursor,
                       const ToleranceChecker& checker);

/// Replaces what is known of the step's operands from outside the call with what the call logged.
void bind_delegate_inputs(const DelegateUnit& unit, InstructionRun& run, CheckedStep& checked);

Dims without_ones(const Dims& sizes);

/// `logged` in the shape of the fact's tensor, if they differ only in dimensions of size one.
Tensor shaped_like(const Tensor& logged, const TrackedValue& tracked);

/// What a method sees if it is handed an image in the other of the two usual layouts.
std::vector<Tensor> misreadings_of(const Tensor& tensor);

}  // namespace etlens::comparing
