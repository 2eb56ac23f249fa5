// Summaries of samples and of tensors.
#pragma once

#include <vector>

#include <etlens/core/tensor.h>

namespace etlens {

/// Percentiles interpolate linearly between neighbours, as NumPy's do.
struct Distribution {
  double p10 = 0;
  double p50 = 0;
  double p90 = 0;
  double avg = 0;
  double min = 0;
  double max = 0;
};

/// All zeros if there are no samples.
Distribution distribution_of(std::vector<double> samples);

/// `min` and `max` pass over NaNs, and are NaN if nothing else is there. `sum` does not.
struct ElementSummary {
  double min = 0;
  double max = 0;
  double sum = 0;
  int64_t nan_count = 0;
  int64_t inf_count = 0;
};

ElementSummary summarize_elements(const Tensor& tensor);

struct NonFiniteCounts {
  int64_t nan = 0;
  int64_t inf = 0;

  bool any() const { return nan > 0 || inf > 0; }
};

NonFiniteCounts count_non_finite(const Tensor& tensor);

/// From here on, a number stands for "masked", as the lowest float does in attention.
constexpr double kMaskMagnitude = 1e30;

/// The root mean square, passing over NaNs and masks.
double typical_magnitude(const Tensor& tensor);

/// How far a tensor is from a reference. Nothing is rounded, and a NaN is never hidden: a NaN or an
/// infinity counts as no error only where both sides have the same one.
struct Deviation {
  double max_abs_error = 0;
  double max_rel_error = 0;  // Over the elements whose reference is not zero.
  double mse = 0;
  double snr_db = 0;  // Infinite when the two are equal.
  double cosine = 0;
};

/// The two must have the same shape.
Deviation deviation_between(const Tensor& reference, const Tensor& actual);

}  // namespace etlens
