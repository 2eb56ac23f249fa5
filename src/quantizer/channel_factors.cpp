// Shrinking a channel narrows the input's range, but the weights that grow in turn magnify its
// rounding errors and widen their own range. SmoothQuant splits the difference by one exponent for
// all channels. Here each gets the factor at which the two kinds of noise balance.
#include <cmath>
#include <numeric>

#include <etlens/core/spill.h>
#include <etlens/ops/views.h>
#include <etlens/quantizer/channel_factors.h>
#include <etlens/quantizer/histogram.h>
#include <etlens/quantizer/matrix.h>

namespace etlens::quantizer {
namespace {

using Numbers = std::vector<double>;  // One for each channel.

// How far a channel may go beyond what the samples show, as `RangeProfile::doubted` takes it. What
// leaves a static range is clipped, which costs far more than widening a dynamic range.
constexpr double kDoubtOfStatic = 0.3;
constexpr double kDoubtOfDynamic = 0.01;
constexpr double kLeastVariance = 0.1;  // Of the median channel's.

// The share of the weights' noise that is left after rounding has made up for its errors.
constexpr double kLeftByFeedback = 0.5;

double square(double x) { return x * x; }
double total_of(std::span<const double> numbers) {
  return std::reduce(numbers.begin(), numbers.end());
}

double median_of(Numbers numbers) {
  const auto middle = numbers.begin() + std::ssize(numbers) / 2;
  std::ranges::nth_element(numbers, middle);
  return *middle;
}

// Each row has a number for each channel.
void add_ranges(RangeProfile& profile, const Tensor& rows, bool per_row) {
  const auto step_of = [](std::span<const float> numbers) {
    const auto [low, high] = extremes_of(numbers);
    return (high - low) / UINT8_MAX;
  };
  if (per_row) {
    for (int64_t i = 0; i < rows.sizes[0]; ++i)
      profile.add(row_of(rows, i), step_of(row_of(rows, i)));
    return;
  }
  std::vector<float> sizes(rows.sizes[1]);
  for (int64_t i = 0; i < rows.sizes[0]; ++i) {
    const std::span<const float> row = row_of(rows, i);
    for (size_t c = 0; c < sizes.size(); ++c) sizes[c] = std::max(sizes[c], std::abs(row[c]));
  }
  profile.add(sizes, step_of(elements_of(rows)));
}

// The noise at some factors, in parts that say how it changes with each.
struct Noise {
  explicit Noise(size_t channels)
      : of_range(channels), magnified(channels), of_weight_range(channels), of_weights(channels) {}

  double total() const { return total_of(magnified) + total_of(of_weights); }

  // Each of these two adds up to the noise from rounding the inputs,
  Numbers of_range;   // by the channel that sets the range,
  Numbers magnified;  // and by the channel that is rounded.
  // The same for the weights.
  Numbers of_weight_range;
  Numbers of_weights;
};

// Each rounding error is taken to be uniform and independent. Noise is relative to the layer's
// result.
class ConsumerNoise {
 public:
  ConsumerNoise(const Consumer& consumer, Workspace& workspace)
      : powers_(consumer.input->sums.size()) {
    read_weight(consumer, workspace);
    release_pages_of(consumer.weight);
    for (size_t c = 0; c < powers_.size(); ++c) variances_.push_back(consumer.input->variance(c));
    const double least = kLeastVariance * median_of(variances_);
    for (double& variance : variances_) variance += least;
    signal_ = std::inner_product(powers_.begin(), powers_.end(), variances_.begin(), 0.0);
  }

  // How much of the result's power each unit of a channel's makes.
  double effect(size_t channel) const { return signal_ > 0 ? powers_[channel] / signal_ : 0; }

  void add_to(Noise& noise, const Numbers& scale, const Numbers& range_parts) const {
    if (!(signal_ > 0)) return;
    const double step = total_of(range_parts);
    double magnification = 0;
    for (size_t c = 0; c < scale.size(); ++c) {
      const double own = powers_[c] * square(scale[c]) / signal_;
      magnification += own;
      noise.magnified[c] += own * step;
    }
    for (size_t c = 0; c < scale.size(); ++c) noise.of_range[c] += range_parts[c] * magnification;

    const double factor = kLeftByFeedback * weights_per_channel_ / signal_;
    for (size_t group = 0; group < weight_ranges_.size(); ++group) {
      const size_t size = scale.size() / weight_ranges_.size();
      const size_t first = group * size;
      const Numbers parts = weight_ranges_[group].parts(std::span(scale).subspan(first, size));
      const double weight_step = total_of(parts);
      double variance = 0;
      for (size_t c = first; c < first + size; ++c) {
        const double own = factor * variances_[c] / square(scale[c]);
        variance += own;
        noise.of_weights[c] += own * weight_step;
      }
      for (size_t i = 0; i < size; ++i) noise.of_weight_range[first + i] += parts[i] * variance;
    }
  }

 private:
  void read_weight(const Consumer& consumer, Workspace& workspace) {
    const int64_t outputs = consumer.weight.sizes[0];
    const int64_t inputs = consumer.weight.sizes[1];
    const int64_t taps = consumer.weight.numel() / outputs / inputs;
    const bool has_4_bits = consumer.scheme == Scheme::Int4;
    const int64_t group_size = has_4_bits ? kGroupSize : inputs;
    weights_per_channel_ = static_cast<double>(outputs * taps);
    // The few channels that one row of a grouped convolution reads hardly compete for its range.
    if (consumer.groups == 1) weight_ranges_.resize(inputs / group_size);
    std::vector<float> sizes(inputs);
    for (int64_t o = 0; o < outputs; ++o) {
      const Tensor row = dense_floats(workspace, narrowed(consumer.weight, 0, o, 1));
      const std::span<double> powers =
          std::span(powers_).subspan(o / (outputs / consumer.groups) * inputs);
      std::ranges::fill(sizes, 0);
      for (int64_t tap = 0; tap < taps; ++tap) {
        const float* weights = elements_of(row).data() + tap;
        for (int64_t c = 0; c < inputs; ++c) {
          powers[c] += square(weights[c * taps]);
          sizes[c] = std::max(sizes[c], std::abs(weights[c * taps]));
        }
      }
      for (size_t group = 0; group < weight_ranges_.size(); ++group) {
        const std::span<const float> part =
            std::span(sizes).subspan(group * group_size, group_size);
        weight_ranges_[group].add(part, extremes_of(part).second / (has_4_bits ? 8.0 : INT8_MAX));
      }
    }
  }

  Numbers powers_;  // Of the weights that read each channel.
  Numbers variances_;
  std::vector<RangeProfile> weight_ranges_;  // For each group of channels that shares a scale.
  double weights_per_channel_ = 0;
  double signal_ = 0;
};

class FactorSearch {
 public:
  FactorSearch(std::span<const Consumer> consumers,
               std::span<const ChannelStatistics* const> others, Workspace& workspace)
      : values_(others.begin(), others.end()), channels_(consumers[0].input->sums.size()) {
    for (const Consumer& consumer : consumers) {
      consumers_.emplace_back(consumer, workspace);
      if (std::ranges::count(values_, consumer.input) == 0) values_.push_back(consumer.input);
    }
  }

  // The noise is convex in the factors' logarithms, and each step is about Newton's.
  ChannelFactors best() const {
    constexpr int kSteps = 16;
    constexpr double kLargestFactor = 256;
    const std::vector<RangeProfile> ranges = doubted();
    Numbers scale(channels_, 1);
    for (int step = 0; step < kSteps; ++step) {
      const Noise noise = noise_at(scale, ranges);
      for (size_t c = 0; c < channels_; ++c) {
        const double falling = noise.of_range[c] + noise.of_weights[c];
        const double rising = noise.of_weight_range[c] + noise.magnified[c];
        if (!(falling > 0 && rising > 0)) continue;
        const double curvature =
            4 + (RangeProfile::kNorm - 2) *
                    (noise.of_range[c] / falling + noise.of_weight_range[c] / rising);
        scale[c] *= std::clamp(std::pow(falling / rising, 1 / curvature), 0.5, 2.0);
        scale[c] = std::clamp(scale[c], 1 / kLargestFactor, kLargestFactor);
      }
    }
    const double before = noise_at(Numbers(channels_, 1), ranges).total();
    const double gain_db = 10 * std::log10(before / noise_at(scale, ranges).total());
    return {std::move(scale), gain_db};
  }

 private:
  std::vector<RangeProfile> doubted() const {
    Numbers effects(channels_);
    for (size_t c = 0; c < channels_; ++c) {
      for (const ConsumerNoise& consumer : consumers_) effects[c] += consumer.effect(c);
      effects[c] = std::sqrt(effects[c]);
    }
    std::vector<RangeProfile> ranges;
    ranges.reserve(values_.size());
    for (const ChannelStatistics* value : values_) {
      const double doubt = value->has_range_per_row ? kDoubtOfDynamic : kDoubtOfStatic;
      ranges.push_back(value->ranges.doubted(doubt, effects));
    }
    return ranges;
  }

  Noise noise_at(const Numbers& scale, std::span<const RangeProfile> ranges) const {
    Numbers inverse(channels_);
    for (size_t c = 0; c < channels_; ++c) inverse[c] = 1 / scale[c];
    Numbers range_parts(channels_);
    for (const RangeProfile& value : ranges) {
      const Numbers parts = value.parts(inverse);
      for (size_t c = 0; c < channels_; ++c)
        range_parts[c] += parts[c] / static_cast<double>(ranges.size());
    }
    Noise noise(channels_);
    for (const ConsumerNoise& consumer : consumers_) consumer.add_to(noise, scale, range_parts);
    return noise;
  }

  std::vector<ConsumerNoise> consumers_;
  std::vector<const ChannelStatistics*> values_;
  size_t channels_;
};

}  // namespace

void ChannelStatistics::add(const Tensor& value, size_t dim, Workspace& workspace) {
  const int64_t channels = value.sizes[dim];
  const Tensor rows = dense_floats(workspace, transposed(value, dim, value.rank() - 1))
                          .reshaped({value.numel() / channels, channels});
  const auto [low, high] = extremes_of(elements_of(rows));
  if (rows.numel() == 0 || !std::isfinite(high - low)) return;
  sums.resize(channels);
  squares.resize(channels);
  for (int64_t i = 0; i < rows.sizes[0]; ++i) {
    const std::span<const float> row = row_of(rows, i);
    for (size_t c = 0; c < row.size(); ++c) {
      sums[c] += row[c];
      squares[c] += square(row[c]);
    }
  }
  count += static_cast<double>(rows.sizes[0]);
  add_ranges(ranges, rows, has_range_per_row);
}

double ChannelStatistics::variance(size_t channel) const {
  return std::max(squares[channel] / count - square(sums[channel] / count), 0.0);
}

ChannelFactors choose_factors(std::span<const Consumer> consumers,
                              std::span<const ChannelStatistics* const> others,
                              Workspace& workspace) {
  return FactorSearch(consumers, others, workspace).best();
}

}  // namespace etlens::quantizer
