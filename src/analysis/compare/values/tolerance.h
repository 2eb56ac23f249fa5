// Decides whether a traced result is the one that was worked out, but for rounding.
#pragma once

#include <etlens/analysis/compare/compare.h>
#include <etlens/analysis/compare/values/tracked_value.h>

namespace etlens::comparing {

/// The distance from one to the next larger number; zero for an integer type.
double epsilon_of(DType dtype);

/// The relative error by which two sound kernels may differ. `least_epsilon` is for a backend that
/// may compute in a narrower type than the graph says.
double rounding_of(const Node& node, std::span<const Value> operands, const Tensor& result,
                   double least_epsilon);

struct Mismatch {
  int64_t count = 0;  // Of elements beyond the tolerance.
  WorstElement worst;
  double max_error = 0;  // Over all elements.
  double tolerance = 0;  // Where that is.
  bool is_of_shape = false;

  explicit operator bool() const { return count > 0 || is_of_shape; }
};

class ToleranceChecker {
 public:
  ToleranceChecker(const CompareOptions& options, Evaluator& evaluator)
      : options_(options), evaluator_(evaluator) {}

  /// `expected` is known, and a tensor or a number.
  Mismatch operator()(const TrackedValue& expected, const Tensor& actual) const;

  /// The same, for a tensor that may well be some other value. One that is far off gets no trial.
  Mismatch of_candidate(const TrackedValue& expected, const Tensor& candidate) const;

  /// With the tolerance that the user gave, or else with none.
  Mismatch against(const Tensor& expected, const Tensor& actual) const;

  Evaluator& evaluator() const { return evaluator_; }
  bool has_fixed_tolerance() const { return options_.rtol || options_.atol; }

  /// Whether changing `expected`'s derivation in this way accounts for `actual`.
  bool is_explained_by(const Alteration& alter, const TrackedValue& expected,
                       const Tensor& actual) const;

 private:
  const CompareOptions& options_;
  Evaluator& evaluator_;
};

}  // namespace etlens::comparing
