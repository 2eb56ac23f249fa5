// Names the first operator of a run that goes wrong. docs/compare.md explains how.
#pragma once

#include <etlens/analysis/compare/comparison.h>
#include <etlens/ops/operator.h>
#include <etlens/program/bundle.h>
#include <etlens/trace/trace.h>

namespace etlens {

/// The files of one build. It needs a record, and a trace with values or a program to run.
struct Build {
  const Record* record = nullptr;
  const Trace* trace = nullptr;
  const Program* program = nullptr;
  std::vector<NamedData> weights;  // The contents of .ptd files.
};

/// The inputs of one call, flattened.
struct InputSet {
  std::string name;  // For messages: a folder, or "the record".
  std::vector<Value> inputs;
  std::vector<Value> expected_outputs;  // May be empty.
  std::string method;                   // Empty if any that can take them may.
  std::optional<size_t> position;       // Among the user's sets. `compare` numbers them.
  size_t suite = SIZE_MAX;              // For a test case, which of its bundle's suites holds it.
};

/// The subject's own record is the reference, unless one of the other two is given.
struct CompareSources {
  Build subject;
  std::optional<Build> reference;   // With a trace. It may share the subject's record.
  const Model* exported = nullptr;  // From a .pt2.
  bool needs_reference = false;     // So it is an error if no call can be held against either.
  /// The user's word for what the calls ran on. Those of a record or bundle are only tried.
  std::vector<InputSet> inputs;
  const Bundle* bundle = nullptr;
};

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
};

/// Throws if the files do not belong together, or lack the values or inputs to check anything; or
/// if nothing diverges, but one of the user's sets of inputs could not be checked.
Comparison compare(const CompareSources& sources, const CompareOptions& options = {});

/// Whether the record's edge graphs quantize anything.
bool is_quantized(const Record& record);

}  // namespace etlens
