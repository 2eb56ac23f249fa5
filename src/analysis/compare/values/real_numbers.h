#pragma once

#include <etlens/analysis/compare/values/tracked_value.h>

namespace etlens::comparing {

/// The scales and zero points of a quantize, in one run of it.
class QuantizedUnits {
 public:
  /// Nothing if the step is no quantize, or its scales are unknown.
  static std::optional<QuantizedUnits> of(const Step& step);

  /// What integers like the step's result stand for, as float32.
  Tensor real_numbers(const Tensor& levels) const;

  double largest_step() const { return std::ranges::max(scales_); }

 private:
  std::vector<double> scales_;
  std::vector<double> zero_points_;
  int64_t run_ = 1;  // How many elements in a row have one scale.
};

}  // namespace etlens::comparing
