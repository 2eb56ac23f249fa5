#include <cmath>
#include <limits>
#include <numeric>

#include <etlens/core/element_reader.h>
#include <etlens/core/error.h>
#include <etlens/core/statistics.h>

namespace etlens {
namespace {

// In several partial sums, so that the compiler may use vectors.
template <class Term>
double sum_of(size_t count, Term term) {
  std::array<double, 8> sums{};
  size_t i = 0;
  for (; i + sums.size() <= count; i += sums.size()) {
#pragma GCC unroll 8
    for (size_t lane = 0; lane < sums.size(); ++lane) sums[lane] += term(i + lane);
  }
  for (; i < count; ++i) sums[0] += term(i);
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

}  // namespace

Distribution distribution_of(std::vector<double> samples) {
  if (samples.empty()) return {};
  std::ranges::sort(samples);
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
  if (is_complex(tensor.dtype)) return summarize_elements(as_reals(tensor));
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  ElementSummary summary{.min = kNan, .max = kNan};
  ElementReader reader(tensor);
  for (auto block = reader.next(); !block.empty(); block = reader.next()) {
    const double sum = sum_of(block.size(), [&](size_t i) { return block[i]; });
    summary.sum += sum;
    for (const double element : block) {
      if (element >= summary.min && element <= summary.max) [[likely]]
        continue;
      summary.min = std::fmin(summary.min, element);
      summary.max = std::fmax(summary.max, element);
    }
    if (std::isfinite(sum)) continue;
    summary.nan_count += std::ranges::count_if(block, [](double x) { return std::isnan(x); });
    summary.inf_count += std::ranges::count_if(block, [](double x) { return std::isinf(x); });
  }
  return summary;
}

NonFiniteCounts count_non_finite(const Tensor& tensor) {
  if (is_complex(tensor.dtype)) return count_non_finite(as_reals(tensor));
  NonFiniteCounts counts;
  if (!is_floating(tensor.dtype)) return counts;
  ElementReader reader(tensor);
  for (auto block = reader.next(); !block.empty(); block = reader.next()) {
    if (std::isfinite(sum_of(block.size(), [&](size_t i) { return block[i]; }))) continue;
    for (const double element : block) {
      counts.nan += std::isnan(element) ? 1 : 0;
      counts.inf += std::isinf(element) ? 1 : 0;
    }
  }
  return counts;
}

double typical_magnitude(const Tensor& tensor) {
  if (is_complex(tensor.dtype)) return typical_magnitude(as_reals(tensor));
  constexpr double kMaskSquared = kMaskMagnitude * kMaskMagnitude;
  double squares = 0;
  ElementReader reader(tensor);
  for (auto block = reader.next(); !block.empty(); block = reader.next()) {
    const auto square = [&](size_t i) { return block[i] * block[i]; };
    const double all = sum_of(block.size(), square);
    squares += all < kMaskSquared ? all : sum_of(block.size(), [&](size_t i) {
      return square(i) < kMaskSquared ? square(i) : 0;
    });
  }
  return std::sqrt(squares / static_cast<double>(std::max<int64_t>(tensor.numel(), 1)));
}

Deviation deviation_between(const Tensor& reference, const Tensor& actual) {
  if (reference.sizes != actual.sizes) {
    fail("cannot compare {} with {}", type_string(actual), type_string(reference));
  }
  if (is_complex(reference.dtype) && is_complex(actual.dtype)) {
    return deviation_between(as_reals(reference), as_reals(actual));
  }
  constexpr Deviation kNone{.snr_db = std::numeric_limits<double>::infinity(), .cosine = 1};
  if (reference.is_contiguous() && actual.is_contiguous() && same_bits(reference, actual)) {
    return kNone;
  }
  double noise = 0;
  double signal = 0;
  double power = 0;
  double dot = 0;
  Deviation deviation;
  std::array<double, ElementReader::kBlock> ours{};
  std::array<double, ElementReader::kBlock> theirs{};
  ElementReader references(reference);
  ElementReader actuals(actual);
  for (std::span<const double> a = references.next(); !a.empty(); a = references.next()) {
    std::span<const double> b = actuals.next();
    const size_t count = a.size();
    const auto squared_error = [&](size_t i) { return (a[i] - b[i]) * (a[i] - b[i]); };
    double block_noise = sum_of(count, squared_error);
    if (std::isnan(block_noise)) {
      for (size_t i = 0; i < count; ++i) {
        const bool is_same =
            (std::isinf(a[i]) && a[i] == b[i]) || (std::isnan(a[i]) && std::isnan(b[i]));
        ours[i] = is_same ? 0 : a[i];
        theirs[i] = is_same ? 0 : b[i];
      }
      a = ours;
      b = theirs;
      block_noise = sum_of(count, squared_error);
    }
    noise += block_noise;
    signal += sum_of(count, [&](size_t i) { return a[i] * a[i]; });
    power += sum_of(count, [&](size_t i) { return b[i] * b[i]; });
    dot += sum_of(count, [&](size_t i) { return a[i] * b[i]; });
    double largest = deviation.max_abs_error;
    double relative = deviation.max_rel_error;
    for (size_t i = 0; i < count; ++i) {
      const double error = std::abs(a[i] - b[i]);
      if (error > largest || error > relative * std::abs(a[i])) [[unlikely]] {
        largest = std::max(largest, error);
        if (a[i] != 0) relative = std::max(relative, error / std::abs(a[i]));
      }
    }
    deviation.max_abs_error = largest;
    deviation.max_rel_error = relative;
  }
  if (std::isnan(noise)) deviation.max_abs_error = deviation.max_rel_error = noise;
  if (noise == 0) return kNone;
  deviation.mse = noise / static_cast<double>(actual.numel());
  deviation.snr_db = 10 * std::log10(signal / noise);
  deviation.cosine = dot / (std::sqrt(signal) * std::sqrt(power));
  return deviation;
}

}  // namespace etlens
