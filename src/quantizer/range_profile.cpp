#include <algorithm>
#include <cmath>
#include <numeric>

#include <etlens/quantizer/histogram.h>
#include <etlens/quantizer/range_profile.h>

namespace etlens::quantizer {
namespace {

template <class T>
T eighth_power(T x) {
  const T fourth = x * x * (x * x);
  return fourth * fourth;
}

// The few channels that stand far above all others are what rescaling is for, and set no standard.
double mean_without_outliers(std::vector<double> parts) {
  constexpr double kTimesTheTopTenth = 3;
  const auto top_tenth = parts.begin() + (std::ssize(parts) - 1) * 9 / 10;
  std::ranges::nth_element(parts, top_tenth);
  const double most = *top_tenth * eighth_power(kTimesTheTopTenth);
  double sum = 0;
  for (const double part : parts) sum += std::min(part, most);
  return sum / static_cast<double>(parts.size());
}

}  // namespace

void RangeProfile::add(std::span<const float> row, double step) {
  constexpr float kNegligible = 0x1p-14F;  // Its power is no subnormal number, which would be slow.
  ++count_;
  const auto [low, high] = extremes_of(row);
  const float inverse = 1 / std::max(-low, high);
  if (!std::isnormal(inverse) || !std::isnormal(step)) return;
  std::vector<float> powers(row.size());
  for (size_t c = 0; c < row.size(); ++c)
    powers[c] = eighth_power(std::abs(row[c]) * inverse + kNegligible);
  const int exponent = std::ilogb(step);
  const double relative = std::ldexp(step, -exponent);
  const double weight = relative * relative / std::reduce(powers.begin(), powers.end());
  std::vector<double>& sums = sums_[exponent];
  sums.resize(row.size());
  for (size_t c = 0; c < row.size(); ++c) sums[c] += weight * powers[c];
}

RangeProfile RangeProfile::doubted(double doubt, std::span<const double> effects) const {
  constexpr double kTimesTheEffect = 2;
  RangeProfile profile = *this;
  for (auto& entry : profile.sums_) {
    std::vector<double>& sums = entry.second;
    std::vector<double> weighted(sums.size());
    for (size_t c = 0; c < sums.size(); ++c) weighted[c] = sums[c] * eighth_power(effects[c]);
    const double by_size = mean_without_outliers(sums);
    const double by_effect =
        mean_without_outliers(std::move(weighted)) * eighth_power(kTimesTheEffect);
    const double before = std::reduce(sums.begin(), sums.end());
    for (size_t c = 0; c < sums.size(); ++c)
      sums[c] += doubt * std::fmin(by_size, by_effect / eighth_power(effects[c]));
    const double growth = std::reduce(sums.begin(), sums.end()) / before;
    for (double& sum : sums) sum /= growth;
  }
  return profile;
}

std::vector<double> RangeProfile::parts(std::span<const double> factors) const {
  std::vector<double> all(factors.size());
  std::vector<double> scaled(factors.size());
  for (const auto& [exponent, sums] : sums_) {
    for (size_t c = 0; c < sums.size(); ++c) scaled[c] = sums[c] * eighth_power(factors[c]);
    const double before = std::reduce(sums.begin(), sums.end());
    const double after = std::reduce(scaled.begin(), scaled.end());
    const double total =
        std::ldexp(before / count_, 2 * exponent) * std::pow(after / before, 2 / kNorm);
    for (size_t c = 0; c < sums.size(); ++c) all[c] += scaled[c] * (total / after);
  }
  return all;
}

}  // namespace etlens::quantizer
