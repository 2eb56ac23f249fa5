// The candidates are those of SmoothQuant, a power of the inputs' sizes over one of the weights'.
// The one that wins has the least noise, if each rounding error is uniform and independent.
#include <cmath>
#include <numeric>

#include <etlens/ops/views.h>
#include <etlens/quantizer/channel_factors.h>
#include <etlens/quantizer/histogram.h>
#include <etlens/quantizer/knob.h>
#include <etlens/quantizer/matrix.h>

namespace etlens::quantizer {
namespace {

using Numbers = std::vector<double>;  // One for each channel.

double square(double x) { return x * x; }

// A channel that hardly showed in the samples may still matter, so none counts as far below the
// rest.
Numbers with_floor(Numbers sizes) {
  Numbers sorted = sizes;
  std::ranges::sort(sorted);
  const double floor =
      std::max(sorted[sorted.size() / 2] * knob("FLOOR", 0.25), sorted.back() * 1e-3);
  for (double& size : sizes) size = floor > 0 ? std::max(size, floor) : 1;
  return sizes;
}

class NoiseModel {
 public:
  NoiseModel(const Consumer& consumer, Workspace& workspace)
      : consumer_(consumer), powers_(consumer.input->sums.size()) {
    constexpr int64_t kSampledRows = 64;
    const Tensor& weight = consumer.weight;
    const int64_t rows = weight.sizes[0];
    const int64_t groups = consumer.layer->groups;
    taps_ = weight.numel() / rows / weight.sizes[1];
    // The factors hardly change how a small group's weights round, but each group has its own
    // channels.
    const int64_t step = groups > 1 ? 1 : (rows + kSampledRows - 1) / kSampledRows;
    const int64_t count = (rows + step - 1) / step;
    const Tensor sampled = copy_of(workspace, narrowed(weight, 0, 0, count, step))
                               .reshaped({count, weight.numel() / rows});
    for (int64_t o = 0; o < count; ++o) {
      std::vector<float> largest(weight.sizes[1]);
      const std::span<const float> row = row_of(sampled, o);
      for (int64_t i = 0; i < std::ssize(row); ++i) {
        powers_[o / (rows / groups) * weight.sizes[1] + i / taps_] += square(row[i]);
        largest[i / taps_] = std::max(largest[i / taps_], std::abs(row[i]));
      }
      if (groups == 1) magnitudes_.push_back(std::move(largest));
    }
    for (size_t c = 0; c < powers_.size(); ++c) signal_ += powers_[c] * consumer.input->variance(c);
  }

  bool rounds_each_row() const {
    return consumer_.scheme != Scheme::Int8 && consumer_.layer->kind == Layer::Kind::Linear;
  }

  // How much an error in that channel of the input counts.
  double importance(size_t channel) const { return signal_ > 0 ? powers_[channel] / signal_ : 0; }

  double noise(const ChannelFactors& factors, double input_step_squared) const {
    if (!(signal_ > 0)) return 0;
    double of_inputs = 0;
    for (size_t c = 0; c < powers_.size(); ++c) of_inputs += powers_[c] * square(factors.scale[c]);
    // Rounding with feedback removes about half of the weights' noise.
    return (of_inputs * input_step_squared + knob("KAPPA", 0.5) * weight_noise(factors.scale)) /
           signal_;
  }

 private:
  double weight_noise(const Numbers& scale) const {
    const bool has_4_bits = consumer_.scheme == Scheme::Int4;
    const size_t group_size = has_4_bits ? kGroupSize : scale.size();
    double noise = 0;
    for (size_t first = 0; first < scale.size(); first += group_size) {
      double variance = 0;
      for (size_t c = first; c < first + group_size; ++c)
        variance += consumer_.input->variance(c) / square(scale[c]);
      for (const std::vector<float>& row : magnitudes_) {
        double largest = 0;
        for (size_t c = first; c < first + group_size; ++c)
          largest = std::max(largest, row[c] * scale[c]);
        noise +=
            variance * static_cast<double>(taps_) * square(largest / (has_4_bits ? 8 : INT8_MAX));
      }
    }
    return noise;
  }

  const Consumer& consumer_;
  int64_t taps_ = 1;
  Numbers powers_;  // Of the weights that read each channel.
  std::vector<std::vector<float>>
      magnitudes_;  // Of some rows: the largest weight for each channel.
  double signal_ = 0;
};

// The square of the distance between the 256 levels that cover the rescaled value.
double squared_step(const ChannelStatistics& value, const ChannelFactors& factors,
                    bool of_each_row) {
  const auto of_range = [&](std::span<const float> lows, std::span<const float> highs) {
    double low = 0;
    double high = 0;
    for (size_t c = 0; c < lows.size(); ++c) {
      const double shift = factors.shift.empty() ? 0 : factors.shift[c];
      low = std::min(low, (lows[c] - shift) / factors.scale[c]);
      high = std::max(high, (highs[c] - shift) / factors.scale[c]);
    }
    return square((high - low) / UINT8_MAX);
  };
  if (!of_each_row) return of_range(value.lows, value.highs);
  double sum = 0;
  for (const std::vector<float>& row : value.rows) sum += of_range(row, row);
  return sum / static_cast<double>(value.rows.size());
}

class FactorSearch {
 public:
  FactorSearch(std::span<const Consumer> consumers,
               std::span<const ChannelStatistics* const> others, std::optional<double> limit,
               Workspace& workspace)
      : values_(others.begin(), others.end()),
        limit_(limit),
        channels_(consumers[0].input->sums.size()) {
    Numbers importances(channels_);
    for (const Consumer& consumer : consumers) {
      const NoiseModel& model = models_.emplace_back(consumer, workspace);
      for (size_t c = 0; c < channels_; ++c) importances[c] += model.importance(c);
      if (std::ranges::count(values_, consumer.input) == 0) values_.push_back(consumer.input);
    }
    for (double& importance : importances) importance = std::sqrt(importance);
    weight_sizes_ = with_floor(std::move(importances));
    rounds_each_row_ = std::ranges::all_of(models_, &NoiseModel::rounds_each_row);
  }

  ChannelFactors best(const Numbers& shift) const {
    const ChannelFactors unchanged{Numbers(channels_, 1)};
    const double before = noise(unchanged);
    const Numbers input_sizes = with_floor(sizes_around(shift));
    ChannelFactors found = unchanged;
    for (const double of_inputs : {0.0, 0.25, 0.5, 0.75, 1.0}) {
      for (const double of_weights : {0.0, 0.25, 0.5}) {
        if (of_inputs + of_weights > 1 || (!rounds_each_row_ && of_inputs > knob("ALPHA", 0.75)))
          continue;
        ChannelFactors tried{Numbers(channels_), shift};
        for (size_t c = 0; c < channels_; ++c) {
          tried.scale[c] =
              std::pow(input_sizes[c], of_inputs) / std::pow(weight_sizes_[c], of_weights);
        }
        normalize(tried.scale);
        tried.gain_db = 10 * std::log10(before / noise(tried));
        if (tried.gain_db > found.gain_db) found = std::move(tried);
      }
    }
    return found;
  }

 private:
  double noise(const ChannelFactors& factors) const {
    double step = 0;
    for (const ChannelStatistics* value : values_)
      step += squared_step(*value, factors, rounds_each_row_);
    double sum = 0;
    for (const NoiseModel& model : models_)
      sum += model.noise(factors, step / static_cast<double>(values_.size()));
    return sum;
  }

  // A range for each row follows the typical sizes, and one for all rows the largest. Each value
  // counts alike, as each has its own range.
  Numbers sizes_around(const Numbers& shift) const {
    Numbers sizes(channels_);
    for (const ChannelStatistics* value : values_) {
      Numbers own(channels_);
      for (size_t c = 0; c < channels_; ++c) {
        const double center = shift.empty() ? 0 : shift[c];
        own[c] = rounds_each_row_ ? std::sqrt(value->variance(c) + square(value->mean(c) - center))
                                  : std::max(value->highs[c] - center, center - value->lows[c]);
      }
      const double largest = std::ranges::max(own);
      for (size_t c = 0; largest > 0 && c < channels_; ++c)
        sizes[c] = std::max(sizes[c], own[c] / largest);
    }
    return sizes;
  }

  // Channels only grow, and under a clamp only so far that they stay well below it.
  void normalize(Numbers& scale) const {
    const double largest = std::ranges::max(scale);
    for (size_t c = 0; c < channels_; ++c) {
      scale[c] /= largest;
      if (!limit_) continue;
      for (const ChannelStatistics* value : values_) {
        scale[c] =
            std::min(std::max(scale[c], knob("ROOM", 1.25) * value->highs[c] / *limit_), 1.0);
      }
    }
  }

  std::vector<NoiseModel> models_;
  std::vector<const ChannelStatistics*> values_;
  std::optional<double> limit_;
  size_t channels_;
  Numbers weight_sizes_;
  bool rounds_each_row_ = false;
};

}  // namespace

void ChannelStatistics::add(const Tensor& value, size_t dim, Workspace& workspace) {
  constexpr int64_t kRowsPerCall = 24;
  constexpr size_t kMostRows = 192;
  const int64_t channels = value.sizes[dim];
  const int64_t total = value.numel() / channels;
  const Tensor all =
      copy_of(workspace, transposed(value, dim, value.rank() - 1)).reshaped({total, channels});
  const auto [low, high] = extremes_of(elements_of(all));
  if (total == 0 || !std::isfinite(high - low)) return;
  lows.resize(channels, INFINITY);
  highs.resize(channels, -INFINITY);
  sums.resize(channels);
  squares.resize(channels);
  for (int64_t i = 0; i < total; ++i) {
    const std::span<const float> row = row_of(all, i);
    for (size_t c = 0; c < row.size(); ++c) lows[c] = std::min(lows[c], row[c]);
    for (size_t c = 0; c < row.size(); ++c) highs[c] = std::max(highs[c], row[c]);
    for (size_t c = 0; c < row.size(); ++c) {
      sums[c] += row[c];
      squares[c] += square(row[c]);
    }
  }
  count += static_cast<double>(total);
  const int64_t kept = std::min(kRowsPerCall, total);
  for (int64_t i = 0; i < kept && rows.size() < kMostRows; ++i) {
    const std::span<const float> row = row_of(all, i * total / kept);
    rows.emplace_back(row.begin(), row.end());
  }
}

double ChannelStatistics::variance(size_t channel) const {
  return std::max(squares[channel] / count - square(mean(channel)), 0.0);
}

ChannelFactors choose_factors(std::span<const Consumer> consumers,
                              std::span<const ChannelStatistics* const> others, bool may_shift,
                              std::optional<double> limit, Workspace& workspace) {
  constexpr double kWorthAnAddition = 0.5;  // In decibels.
  const FactorSearch search(consumers, others, limit, workspace);
  ChannelFactors unshifted = search.best({});
  if (!may_shift || !knob("SHIFT", 1)) return unshifted;
  Numbers means(unshifted.scale.size());
  for (size_t c = 0; c < means.size(); ++c) means[c] = consumers[0].input->mean(c);
  ChannelFactors shifted = search.best(means);
  return shifted.gain_db > unshifted.gain_db + kWorthAnAddition ? shifted : unshifted;
}

}  // namespace etlens::quantizer
