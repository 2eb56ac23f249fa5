#include <algorithm>
#include <cmath>
#include <numeric>

#include <etlens/core/element_reader.h>
#include <etlens/core/error.h>
#include <etlens/runtime/token_sampler.h>

namespace etlens {

int64_t TokenSampler::next(const Tensor& logits) {
  int64_t likeliest = 0;
  double highest = -HUGE_VAL;
  bool is_sound = true;
  for_each_element(logits, [&](double logit, int64_t token) {
    is_sound &= logit < HUGE_VAL;
    if (logit <= highest) return;
    likeliest = token;
    highest = logit;
  });
  if (!is_sound || std::isinf(highest))
    throw Error("its logits are not finite", "`etlens compare` names the operator that goes wrong");
  if (sampling_.temperature == 0) return likeliest;

  // Tokens below this are never drawn in practice, and sorting them would be most of the work.
  constexpr double kLeastExponent = -30;
  std::vector<std::pair<double, int64_t>> odds;
  for_each_element(logits, [&](double logit, int64_t token) {
    const double exponent = (logit - highest) / sampling_.temperature;
    if (exponent > kLeastExponent) odds.emplace_back(std::exp(exponent), token);
  });
  if (sampling_.top_k || sampling_.top_p < 1) {
    const auto end = odds.begin() + std::min(sampling_.top_k.value_or(SIZE_MAX), odds.size());
    std::partial_sort(odds.begin(), end, odds.end(), std::greater());
    odds.erase(end, odds.end());
  }
  std::vector<double> totals(odds.size());
  std::transform_inclusive_scan(
      odds.begin(), odds.end(), totals.begin(), std::plus(),
      [](const auto& entry) { return entry.first; }, 0.0);
  const double kept = *std::ranges::lower_bound(totals, sampling_.top_p * totals.back());
  // The standard fixes an engine's bits but not a distribution's, and a seed should travel.
  const double drawn = static_cast<double>(random_() >> 11) * 0x1p-53 * kept;
  return odds[std::ranges::lower_bound(totals, drawn) - totals.begin()].second;
}

}  // namespace etlens
