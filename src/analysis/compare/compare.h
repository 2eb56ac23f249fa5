// Names the first operator of a run that goes wrong. docs/compare.md explains how.
#pragma once

#include <etlens/analysis/compare/comparison.h>
#include <etlens/api/input_files.h>
#include <etlens/ops/operator_table.h>

namespace etlens {

namespace devices {
class Device;
}

struct CompareOptions {
  std::string method;          // Keeps only this method's calls.
  std::optional<size_t> call;  // Which gives the rows and the verdict.
  /// With either, an element passes if |actual - expected| <= atol + rtol * |expected|, and the
  /// other is zero.
  std::optional<double> rtol;
  std::optional<double> atol;
  /// For the reference. By default plain ones if the subject ran on our tuned ones.
  std::optional<Kernels> kernels;
  bool keeps_values = false;  // In each row, for a caller with a metric of its own.
  /// Gives the reference's kernels, and the traits from which tolerances follow.
  const OperatorTable* operators = &OperatorTable::built_in();
  /// If set, it alone decides the verdict. Without a trace, no operator is then looked at.
  OutputBudget budget;
  bool ranks_layers = true;     // Of a quantized record, if there is a float .pt2.
  std::vector<int64_t> tokens;  // A text for a language model. No operator is then looked at.
  /// Runs the programs in place of our executor. It has the subject's, and then any reference's.
  devices::Device* device = nullptr;
};

/// Throws if the files do not belong together, or lack the values or inputs to check anything; or
/// if nothing diverges, but one of the user's sets of inputs could not be checked.
Comparison compare(const CompareSources& sources, const CompareOptions& options = {});

}  // namespace etlens
