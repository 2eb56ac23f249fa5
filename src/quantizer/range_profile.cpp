#include <cmath>
#include <numeric>

#include <etlens/quantizer/histogram.h>
#include <etlens/quantizer/matrix.h>
#include <etlens/quantizer/range_profile.h>

namespace etlens::quantizer {
namespace {

template <class T>
T eighth_power(T x) {
  const T fourth = x * x * (x * x);
  return fourth * fourth;
}

}  // namespace

void RangeProfile::add(std::span<const float> row, double step) {
  constexpr float kNegligible = 0x1p-10F;  // Its power is no subnormal number, which would be slow.
  ++count_;
  const auto [low, high] = extremes_of(row);
  const float inverse = 1 / std::max(-low, high);
  if (!std::isnormal(inverse) || !std::isnormal(step)) return;
  std::vector<float> powers(row.size());
  for (size_t c = 0; c < row.size(); ++c)
    powers[c] = eighth_power(std::abs(row[c]) * inverse + kNegligible);
  const int exponent = std::ilogb(step);
  const double relative = std::ldexp(step, -exponent);
  std::vector<float>& sums = sums_[exponent];
  sums.resize(row.size());
  add_scaled(sums,
             static_cast<float>(relative * relative) / std::reduce(powers.begin(), powers.end()),
             powers);
}

std::vector<double> RangeProfile::parts(std::span<const double> factors, double doubt) const {
  std::vector<double> all(factors.size());
  std::vector<double> scaled(factors.size());
  for (const auto& [exponent, sums] : sums_) {
    const double before = std::reduce(sums.begin(), sums.end(), 0.0);
    const double added = doubt * before / static_cast<double>(sums.size());
    for (size_t c = 0; c < sums.size(); ++c)
      scaled[c] = (sums[c] + added) * eighth_power(factors[c]);
    const double after = std::reduce(scaled.begin(), scaled.end());
    const double total = std::ldexp(before / count_, 2 * exponent) *
                         std::pow(after / (before * (1 + doubt)), 2 / kNorm);
    for (size_t c = 0; c < sums.size(); ++c) all[c] += scaled[c] * (total / after);
  }
  return all;
}

}  // namespace etlens::quantizer
