// What an activation holds over all samples, and the int8 range that loses least of it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace etlens::quantizer {

/// An integer stands for `(integer - zero_point) * scale`.
struct Range {
  float scale = 1;
  int32_t zero_point = 0;

  /// The 256 steps that come nearest to covering these two, with zero exactly among them.
  static Range covering(double low, double high);

  float lowest() const { return static_cast<float>(INT8_MIN - zero_point) * scale; }
  float highest() const { return static_cast<float>(INT8_MAX - zero_point) * scale; }

  /// Moves each number to the nearest that an integer stands for.
  void round(std::span<float> numbers) const;
};

/// To the nearest integer, ties to even, for sizes below 2^22. Unlike `std::rint`, it vectorizes.
inline float nearest_integer(float x) {
  constexpr float kNoFraction = 0x1.8p23F;
  return x + kNoFraction - kNoFraction;
}

/// The least and the greatest of zero and the numbers. A NaN makes one of them a NaN.
std::pair<float, float> extremes_of(std::span<const float> numbers);

class Histogram {
 public:
  /// The numbers must be finite.
  void add(std::span<const float> numbers);
  void add(const Histogram& other);

  /// The range that gives the least squared error on samples like these.
  Range best_range() const;

 private:
  static constexpr size_t kBins = 2048;

  // How far the calls reached on one side of zero.
  struct Reach {
    void add(float size);
    /// The ratio of the farthest to that of a typical call.
    double spread() const;

    float farthest = 0;
    std::vector<float> of_first_calls;
  };

  void widen_to(float magnitude);

  float limit_ = 0;  // A power of two. The bins lie evenly between it and its negative.
  std::vector<double> counts_ = std::vector<double>(kBins);  // Without zeros, which stay exact.
  Reach lows_;
  Reach highs_;
};

}  // namespace etlens::quantizer
