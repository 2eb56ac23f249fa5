// Which channels set the ranges of some rows, and so how those change if channels are rescaled.
#pragma once

#include <map>
#include <span>
#include <vector>

namespace etlens::quantizer {

/// A row's largest element is taken as its 8-norm, to which each channel adds a part. Those parts
/// are summed over rows of like range, so the memory does not grow with the rows. That errs toward
/// expecting too wide a range after rescaling.
class RangeProfile {
 public:
  static constexpr double kNorm = 8;

  /// `step` is the distance between the levels to which the row is rounded.
  void add(std::span<const float> row, double step);

  /// Each channel's part of the rows' mean squared step, after it is multiplied by its factor. Each
  /// also gets `doubt` times the mean part, since it may be larger in rows that were not seen.
  std::vector<double> parts(std::span<const double> factors, double doubt) const;

  bool is_empty() const { return sums_.empty(); }

 private:
  // By the step's exponent. In a transformer, a rare token can be a hundred times the rest.
  std::map<int, std::vector<float>> sums_;
  double count_ = 0;
};

}  // namespace etlens::quantizer
