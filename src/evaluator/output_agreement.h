// How near a program's outputs are to those of a reference, over any number of calls.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include <etlens/core/value.h>

namespace etlens {

/// About what separates two correct float32 programs, so no higher figure can be vouched for.
constexpr double kHighestSnrDb = 120;

/// A figure that is taken from a sample of calls.
struct Estimate {
  double value = 0;
  double standard_error = 0;  // Zero after one call.
};

/// The first output that is all NaN or infinite. No figure can be measured against that.
std::optional<size_t> non_finite_output(std::span<const Value> outputs);

/// Scores are the first output, if that is a tensor of floats. Their classes are the channels of an
/// image or a volume, and otherwise its last dimension that is longer than 1, other than the batch.
/// Its memory does not grow with the calls.
class OutputAgreement {
 public:
  /// A NaN, an infinity or a shape that only one side has makes a figure as bad as it can be. So
  /// does a `non_finite_output`, and a row of scores with a NaN predicts nothing.
  void add(std::span<const Value> reference, std::span<const Value> actual);

  /// Each figure is absent if no output has the form that it needs.

  /// The power of the error over that of the reference, in the floating-point output that is worst.
  std::optional<Estimate> noise_ratio() const;
  /// The same in decibels, from minus infinity to `kHighestSnrDb`.
  std::optional<double> snr_db() const;
  /// The mean KL divergence of the scores' softmax from the reference's, in nats.
  std::optional<Estimate> kl() const;
  /// The share of rows of scores with the same highest class. If the first output holds integers,
  /// the share of them that are equal.
  std::optional<double> same_top() const;

 private:
  // The ratio of two sums, to which each call adds a term.
  struct Ratio {
    void add(double numerator, double denominator);
    std::optional<Estimate> estimate() const;

    double calls = 0;
    double numerators = 0;
    double denominators = 0;
    double numerator_squares = 0;
    double denominator_squares = 0;
    double products = 0;
  };

  void add_predictions(const Tensor& reference, const Tensor* actual);

  std::vector<Ratio> noises_;  // By output.
  Ratio kl_;
  Ratio same_top_;
};

/// At most `kHighestSnrDb`.
double snr_db_of(double noise_ratio);

/// What the outputs' SNR would gain without a part of their noise, such as one layer's:
/// 10 log10(N / (N - n)). `noise_ratio` is N, as measured. Parts are measured one at a time, and
/// add up only roughly, so n is N times the part's `share` of their sum.
double cost_db_of(double share, double noise_ratio);

}  // namespace etlens
