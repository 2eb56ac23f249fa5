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

  /// As if each channel could be nearly as large as the large ones, in rows that were not seen. It
  /// gains `doubt` times their mean part, or less if that would give it far more effect than they
  /// have. `effects` has the size of the weights that read each channel.
  RangeProfile doubted(double doubt, std::span<const double> effects) const;

  /// Each channel's part of the rows' mean squared step, after it is multiplied by its factor.
  std::vector<double> parts(std::span<const double> factors) const;

  bool is_empty() const { return sums_.empty(); }

 private:
  // By the step's exponent. In a transformer, a rare token can be a hundred times the rest.
  std::map<int, std::vector<double>> sums_;
  double count_ = 0;
};

}  // namespace etlens::quantizer
