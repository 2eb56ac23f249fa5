// Findings in words.
#pragma once

#include <etlens/analysis/compare/replay/replay.h>

namespace etlens::comparing {

/// `site` may be null.
NodeRun node_run_of(const PlacedNode& placed, std::optional<size_t> iteration,
                    const NodeSite* site);

/// Without its place or its cause.
Divergence wrong_result(const Tensor& expected, const Tensor& actual, const Mismatch& mismatch);

/// Says so if the fault may as well lie in operators before this one, which the trace does not
/// show.
void add_context(Divergence& divergence, const CheckedStep& checked, const TrackedValue& expected,
                 const NodeSites& sites);

/// The names of the weights that a value follows from.
std::string weights_behind(const TrackedValue& tracked);

/// For a wrong result that follows from weights alone.
std::optional<Cause> constant_cause(const TrackedValue& expected);

/// `obstacle` is why our own evaluation failed, if it did.
std::string failure_message(const LogEntry& failed, const std::string& evaluation_error);

std::string skipping_note(const CheckedStep& checked);

/// For a quantization loss that has not been shown to harm an output.
std::string unconfirmed_loss_note(const Divergence& loss, bool has_reference_outputs);

/// A sentence without its full stop. `deviation` is absent if the shapes differ.
std::string output_gap_text(size_t output, const std::string& reference,
                            const std::optional<Deviation>& deviation);

std::string verdict_of(const Comparison& comparison);

}  // namespace etlens::comparing
