// The work is on the transposed weight, a few output channels at a time, so that each loop runs
// along those channels and the weight stays in the cache.
#include <cmath>
#include <numeric>

#include <etlens/core/half.h>
#include <etlens/core/spill.h>
#include <etlens/ops/tuned/copies.h>
#include <etlens/ops/views.h>
#include <etlens/quantizer/histogram.h>
#include <etlens/quantizer/matrix.h>
#include <etlens/quantizer/rounding.h>

namespace etlens::quantizer {
namespace {

constexpr int64_t kChannelsAtOnce = 256;

// The integers that a weight may be.
struct Levels {
  float lowest;
  float highest;

  float nearest(float steps) const {
    return nearest_integer(std::min(std::max(steps, lowest), highest));
  }
};

class ChannelRounder {
 public:
  // `weights` has a column for each output channel, and is overwritten by the errors.
  ChannelRounder(Tensor weights, Scheme scheme, int64_t scale_count, const InputStatistics* inputs,
                 Workspace& workspace)
      : weights_(std::move(weights)),
        width_(weights_.sizes[0]),
        channels_(weights_.sizes[1]),
        levels_(scheme == Scheme::Int4 ? Levels{-8, 7} : Levels{-127, 127}),
        has_short_scales_(scheme == Scheme::Int4 || scale_count > 1),
        inputs_(inputs),
        workspace_(workspace),
        rounded_(Tensor::zeros(is_integer(scheme) ? DType::Int8 : DType::Float16, weights_.sizes)),
        scales_(Tensor::zeros(DType::Float32, {scale_count, channels_})) {
    for (int64_t group = 0; group < scale_count; ++group) choose_scales(group);
    if (inputs == nullptr) {
      for (int64_t column = 0; column < width_; ++column) round(column, row_of(weights_, column));
      return;
    }
    for (const InputStatistics::Block& block : inputs->blocks) round_with_feedback(block);
  }

  const Tensor& rounded() const { return rounded_; }
  const Tensor& scales() const { return scales_; }  // With a row for each group.
  const Tensor& errors() const { return weights_; }

 private:
  int64_t group_size() const { return width_ / scales_.sizes[0]; }

  // The scale that just covers a group, or for a short group the best of those near that one.
  void choose_scales(int64_t group) {
    constexpr int64_t kLongestSearched = 64;
    constexpr float kSmallestScale = 0x1p-100F;
    const Tensor weights = narrowed(weights_, 0, group * group_size(), group_size());
    std::vector<float> covering(channels_, kSmallestScale);
    const float per_highest = 1 / levels_.highest;
    const float per_lowest = 1 / levels_.lowest;
    for (int64_t c = 0; c < group_size(); ++c) {
      const std::span<const float> row = row_of(weights, c);
      for (size_t o = 0; o < row.size(); ++o) {
        covering[o] = std::max(covering[o], std::max(row[o] * per_highest, row[o] * per_lowest));
      }
    }
    const std::span<float> best = row_of(scales_, group);
    if (group_size() > kLongestSearched) {
      std::ranges::copy(covering, best.begin());
      return;
    }
    constexpr int kCandidates = 8;
    // At 4 bits it pays to clip. At 8, the gain is from a scale that happens to fit well.
    const float change = levels_.highest < INT8_MAX ? -0.04F : 0.008F;
    std::vector<float> lowest_errors(channels_, INFINITY);
    std::vector<float> tried(channels_);
    for (int i = 0; i < kCandidates; ++i) {
      for (int64_t o = 0; o < channels_; ++o) {
        tried[o] = covering[o] * (1 + change * static_cast<float>(i));
        if (has_short_scales_) tried[o] = BFloat16(tried[o]);
      }
      const std::vector<float> errors = squared_errors(group, tried);
      for (int64_t o = 0; o < channels_; ++o) {
        best[o] = errors[o] < lowest_errors[o] || i == 0 ? tried[o] : best[o];
        lowest_errors[o] = std::min(lowest_errors[o], errors[o]);
      }
    }
  }

  // For each channel. An error counts by its input's deviation, and not by its variance, since
  // feedback makes up for the most where that is largest.
  std::vector<float> squared_errors(int64_t group, std::span<const float> steps) const {
    std::vector<float> inverses(channels_);
    for (int64_t o = 0; o < channels_; ++o) inverses[o] = 1 / steps[o];
    std::vector<float> errors(channels_);
    const Levels levels = levels_;
    for (int64_t c = group * group_size(); c < (group + 1) * group_size(); ++c) {
      const float importance = inputs_ != nullptr ? std::sqrt(inputs_->variances[c]) : 1;
      const std::span<const float> row = row_of(weights_, c);
      for (size_t o = 0; o < row.size(); ++o) {
        const float error = row[o] - levels.nearest(row[o] * inverses[o]) * steps[o];
        errors[o] += importance * error * error;
      }
    }
    return errors;
  }

  // Stores the levels nearest to `wanted`, and leaves their errors in place of the weights.
  void round(int64_t column, std::span<const float> wanted) {
    const std::span<float> weights = row_of(weights_, column);
    if (rounded_.dtype == DType::Float16) {
      const std::span<Float16> halves = row_of<Float16>(rounded_, column);
      for (size_t o = 0; o < weights.size(); ++o) {
        halves[o] = Float16(std::clamp(wanted[o], -kLargestFloat16, kLargestFloat16));
        weights[o] -= halves[o];
      }
      return;
    }
    const std::span<int8_t> integers = row_of<int8_t>(rounded_, column);
    const std::span<const float> steps = row_of(scales_, column / group_size());
    const Levels levels = levels_;
    for (size_t o = 0; o < weights.size(); ++o) {
      const float level = levels.nearest(wanted[o] / steps[o]);
      weights[o] -= level * steps[o];
      integers[o] = static_cast<int8_t>(static_cast<int32_t>(level));
    }
  }

  // With the covariance as U.T @ D @ U, the output's error is that of U @ errors, weighted by D.
  // From the last row of U up, each has just one column left to choose.
  void round_with_feedback(const InputStatistics::Block& block) {
    const int64_t size = std::ssize(block.columns);
    const Tensor errors = Tensor::zeros(DType::Float32, {size, channels_});
    for (int64_t end = size; end > 0; end -= kRowsPerStep) {
      const int64_t first = std::max<int64_t>(end - kRowsPerStep, 0);
      add_product(workspace_, narrowed(errors, 0, first, end - first),
                  narrowed(narrowed(block.factors, 0, first, end - first), 1, end, size - end),
                  narrowed(errors, 0, end, size - end));
      for (int64_t j = end - 1; j >= first; --j) {
        const std::span<float> wanted = row_of(errors, j);
        const std::span<const float> own = row_of(weights_, block.columns[j]);
        for (int64_t i = j + 1; i < end; ++i)
          add_scaled(wanted, row_of(block.factors, j)[i], row_of(errors, i));
        add_scaled(wanted, 1, own);
        round(block.columns[j], wanted);
        std::ranges::copy(own, wanted.begin());
      }
    }
  }

  Tensor weights_;
  int64_t width_;
  int64_t channels_;
  Levels levels_;
  bool has_short_scales_;  // They are stored as bfloat16.
  const InputStatistics* inputs_;
  Workspace& workspace_;
  Tensor rounded_;
  Tensor scales_;
};

// What a channel's result falls short by, on inputs that have these means.
double mean_error(const Tensor& errors, int64_t channel, std::span<const double> means) {
  double sum = 0;
  for (int64_t c = 0; c < errors.sizes[0]; ++c) sum += means[c] * row_of(errors, c)[channel];
  return sum;
}

}  // namespace

Tensor RoundedWeight::dequantized(Workspace& workspace) const {
  if (levels.dtype == DType::Float16) return copy_of(workspace, levels);
  Tensor matrix = Tensor::zeros(DType::Float32, levels.sizes);
  const int64_t group_size = levels.numel() / scales.numel();
  const auto* integers = reinterpret_cast<const int8_t*>(levels.data);
  float* reals = elements_of(matrix).data();
  for (const float scale : elements_of(scales)) {
    for (int64_t i = 0; i < group_size; ++i) reals[i] = static_cast<float>(integers[i]) * scale;
    integers += group_size;
    reals += group_size;
  }
  return matrix;
}

RoundedWeight round_weight(const Layer& layer, Scheme scheme, const InputStatistics* inputs,
                           Workspace& workspace) {
  const Tensor matrix = layer.matrix();
  const int64_t rows = matrix.sizes[0];
  const int64_t width = matrix.sizes[1];
  const int64_t scale_count = layer.scales_per_row(scheme);
  RoundedWeight result{
      Tensor::zeros(is_integer(scheme) ? DType::Int8 : DType::Float16, matrix.sizes),
      Tensor::zeros(DType::Float32, {rows, scale_count}), layer.bias};
  if (inputs != nullptr) result.bias.resize(rows);
  double signal = 0;
  double noise = 0;
  for (int64_t first = 0; first < rows; first += kChannelsAtOnce) {
    const int64_t count = std::min(kChannelsAtOnce, rows - first);
    const auto part_of = [&](const Tensor& all) {
      return transposed(narrowed(all, 0, first, count), 0, 1);
    };
    const Tensor weights = copy_of(workspace, part_of(matrix));
    signal += sum_of_squares(elements_of(weights));
    const ChannelRounder rounder(weights, scheme, scale_count,
                                 layer.shares_levels(scheme) ? nullptr : inputs, workspace);
    tuned::copy(workspace, part_of(result.levels), rounder.rounded());
    tuned::copy(workspace, part_of(result.scales), rounder.scales());
    noise += sum_of_squares(elements_of(rounder.errors()));
    for (int64_t o = 0; inputs != nullptr && o < count; ++o) {
      const int64_t group = (first + o) / (rows / layer.groups);
      result.bias[first + o] +=
          mean_error(rounder.errors(), o, std::span(inputs->means).subspan(group * width));
    }
  }
  result.noise_ratio = signal > 0 ? noise / signal : 0;
  release_pages_of(layer.weight);
  return result;
}

}  // namespace etlens::quantizer
