// Chooses by how much to shrink each channel of some layers' inputs, and to grow their weights.
#pragma once

#include <etlens/quantizer/layer.h>
#include <etlens/quantizer/range_profile.h>

namespace etlens::quantizer {

/// What each channel of a value has held. Its memory does not grow with the calls.
struct ChannelStatistics {
  /// A call with a NaN or an infinity is left out.
  void add(const Tensor& value, size_t dim, Workspace& workspace);

  double variance(size_t channel) const;

  /// In fewer rows, which channels are large is mostly chance.
  bool is_reliable() const {
    constexpr double kFewestRows = 16;
    return count >= kFewestRows && !ranges.is_empty();
  }

  bool has_range_per_row = false;  // Or else one for each call.
  double count = 0;
  std::vector<double> sums;
  std::vector<double> squares;
  RangeProfile ranges;
};

/// The new input is `input / scale`.
struct ChannelFactors {
  std::vector<double> scale;
  double gain_db = 0;  // By which the consumers' rounding noise is expected to fall.
};

struct Consumer {
  Tensor weight;
  int64_t groups = 1;
  Scheme scheme = Scheme::Int8;
  const ChannelStatistics* input = nullptr;
};

/// `others` are further values that get the same factors, and that are rounded too.
ChannelFactors choose_factors(std::span<const Consumer> consumers,
                              std::span<const ChannelStatistics* const> others,
                              Workspace& workspace);

}  // namespace etlens::quantizer
