// Decides whether a traced result is the one that was computed, but for rounding.
#pragma once

#include <etlens/analysis/compare/compare.h>
#include <etlens/analysis/compare/values/tracked_value.h>

namespace etlens::comparing {

/// Machine epsilon; zero for an integer type.
double epsilon_of(DType dtype);

/// The relative error by which two sound kernels may differ. `least_epsilon` is for a backend that
/// may compute in a narrower type than the graph says.
double rounding_of(const Derivation& step, std::span<const Value> operands, const Tensor& result,
                   double least_epsilon);

/// Whether two results of topk, argmax or the like differ only in which of equal elements of
/// `source` they point at.
bool pick_equal_elements(const Step& step, const Tensor& source, const Tensor& a, const Tensor& b);

struct Mismatch {
  int64_t count = 0;  // Of elements beyond the tolerance.
  WorstElement worst;
  double max_error = 0;  // Over all elements.
  double tolerance = 0;  // At the element that has `max_error`.
  bool is_of_shape = false;
  std::string widening_error;  // Why the tolerance may lack the part for magnified rounding.

  explicit operator bool() const { return count > 0 || is_of_shape; }

  /// As a divergence, without its place or its cause.
  Divergence described(const Tensor& expected, const Tensor& actual) const;
};

class ToleranceChecker {
 public:
  ToleranceChecker(const CompareOptions& options, Kernels kernels)
      : options_(options), evaluator_(kernels, *options.operators) {}

  /// `expected` is known, and a tensor or a number.
  Mismatch operator()(const TrackedValue& expected, const Tensor& actual);

  /// The same, but quick to reject a tensor that may well be some other value.
  Mismatch of_candidate(const TrackedValue& expected, const Tensor& candidate);

  /// With the tolerance that the user gave, or else with none.
  Mismatch against(const Tensor& expected, const Tensor& actual) const;

  /// Whether `expected`'s derivation gives `actual` once it is altered.
  bool is_explained_by(const Alteration& alter, const TrackedValue& expected, const Tensor& actual);

  const CompareOptions& options() const { return options_; }
  Evaluator& evaluator() { return evaluator_; }
  bool has_fixed_tolerance() const { return options_.rtol || options_.atol; }

 private:
  const CompareOptions& options_;
  Evaluator evaluator_;
};

}  // namespace etlens::comparing
