#include <cmath>
#include <limits>
#include <numeric>

#include <etlens/core/error.h>
#include <etlens/core/statistics.h>

namespace etlens {

Distribution distribution_of(std::vector<double> samples) {
  if (samples.empty()) return {};
  std::sort(samples.begin(), samples.end());
  const auto count = static_cast<double>(samples.size());
  const auto percentile = [&](double fraction) {
    const double position = (count - 1) * fraction;
    const auto below = static_cast<size_t>(position);
    return std::lerp(samples[below], samples[std::min(below + 1, samples.size() - 1)],
                     position - static_cast<double>(below));
  };
  return {.p10 = percentile(0.1),
          .p50 = percentile(0.5),
          .p90 = percentile(0.9),
          .avg = std::accumulate(samples.begin(), samples.end(), 0.0) / count,
          .min = samples.front(),
          .max = samples.back()};
}

ElementSummary summarize_elements(const Tensor& tensor) {
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  ElementSummary summary{.min = kNan, .max = kNan};
  tensor.for_each_element([&](const std::byte* address) {
    const double element = load_as_double(tensor.dtype, address);
    summary.sum += element;
    if (std::isnan(element)) {
      ++summary.nan_count;
      return;
    }
    summary.inf_count += std::isinf(element) ? 1 : 0;
    if (!(element >= summary.min)) summary.min = element;
    if (!(element <= summary.max)) summary.max = element;
  });
  return summary;
}

Deviation deviation_between(const Tensor& reference, const Tensor& actual) {
  if (reference.sizes != actual.sizes) {
    fail("cannot compare {} with {}", type_string(actual), type_string(reference));
  }
  const std::vector<double> wanted = reference.to_doubles();
  const std::vector<double> found = actual.to_doubles();
  double noise = 0;
  double signal = 0;
  double power = 0;
  double dot = 0;
  Deviation deviation;
  for (size_t i = 0; i < wanted.size(); ++i) {
    const double a = wanted[i];
    const double b = found[i];
    if ((std::isnan(a) && std::isnan(b)) || (std::isinf(a) && a == b)) continue;
    const double error = std::abs(a - b);
    if (std::isnan(error) || error > deviation.max_abs_error) deviation.max_abs_error = error;
    noise += error * error;
    signal += a * a;
    power += b * b;
    dot += a * b;
  }
  if (noise == 0) return {.snr_db = std::numeric_limits<double>::infinity(), .cosine = 1};
  deviation.mse = noise / static_cast<double>(wanted.size());
  deviation.snr_db = 10 * std::log10(signal / noise);
  deviation.cosine = dot / (std::sqrt(signal) * std::sqrt(power));
  return deviation;
}

}  // namespace etlens
