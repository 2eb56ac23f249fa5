// Percentiles of any number of samples, in little memory.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include <etlens/core/statistics.h>

namespace etlens {

/// A histogram with 128 buckets for each power of two, of which only those in use are stored. So
/// its size follows the samples' range and not their number, and merging loses nothing.
class QuantileSketch {
 public:
  /// Of a percentile, for samples of one sign. The mean, the least and the most are exact.
  static constexpr double kRelativeError = 1.0 / 256;

  /// `sample` must be finite.
  void add(double sample, uint64_t count = 1);
  void merge(const QuantileSketch& other);

  uint64_t count() const { return count_; }
  Distribution distribution() const;

 private:
  static constexpr int kKeyBits = 19;  // A double's sign, its exponent and 7 bits of its fraction.

  struct Bucket {
    uint64_t key : kKeyBits;
    uint64_t count : 64 - kKeyBits;
  };

  void add_to_bucket(uint64_t key, uint64_t count);
  double sample_of_rank(uint64_t rank) const;

  std::vector<Bucket> buckets_;  // By key, which orders as the samples do.
  uint64_t count_ = 0;
  double sum_ = 0;
  double min_ = std::numeric_limits<double>::infinity();
  double max_ = -std::numeric_limits<double>::infinity();
};

}  // namespace etlens
