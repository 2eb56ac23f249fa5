// Chooses by how much to shrink each channel of some layers' inputs, and to grow their weights.
#pragma once

#include <etlens/quantizer/layer.h>

namespace etlens::quantizer {

/// What each channel of a value has held. Its memory does not grow with the calls.
struct ChannelStatistics {
  /// A call with a NaN or an infinity is left out.
  void add(const Tensor& value, size_t dim, Workspace& workspace);

  double mean(size_t channel) const { return sums[channel] / count; }
  double variance(size_t channel) const;

  double count = 0;
  std::vector<float> lows;
  std::vector<float> highs;
  std::vector<double> sums;
  std::vector<double> squares;
  std::vector<std::vector<float>> rows;  // A few, as they were.
};

/// The new input is `(input - shift) / scale`.
struct ChannelFactors {
  std::vector<double> scale;
  std::vector<double> shift;  // Empty for none.
  double gain_db = 0;         // By which the consumers' rounding noise is expected to fall.
};

struct Consumer {
  const Layer* layer;
  Tensor weight;  // As it is now.
  Scheme scheme;
  const ChannelStatistics* input;
};

/// `others` are further values that get the same factors, and that are rounded too.
ChannelFactors choose_factors(std::span<const Consumer> consumers,
                              std::span<const ChannelStatistics* const> others, bool may_shift,
                              std::optional<double> limit, Workspace& workspace);

}  // namespace etlens::quantizer
