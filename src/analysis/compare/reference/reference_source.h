// The other trace or the .pt2 that a subject is held against, call by call.
#pragma once

#include <etlens/analysis/compare/calls/build_calls.h>
#include <etlens/analysis/compare/reference/reference_call.h>

namespace etlens::comparing {

class ReferenceSource {
 public:
  virtual ~ReferenceSource() = default;

  /// What goes with one of the subject's calls, which are taken in order. It lasts until the next.
  /// Null, with a sentence in `why_not`, if nothing does.
  virtual ReferenceCall* open(const Call& subject, std::string& why_not) = 0;

  /// Adds the inputs that it knows to those that are tried on the subject's calls.
  virtual void share_inputs(MethodContext& /*method*/) {}
};

/// Null if the subject's own record is the reference. All arguments must outlive it.
std::unique_ptr<ReferenceSource> reference_source_of(const CompareSources& sources,
                                                     const CompareOptions& options,
                                                     const ToleranceChecker& checker,
                                                     Evaluator& evaluator);

}  // namespace etlens::comparing
