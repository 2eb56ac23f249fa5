#include <cmath>

#include <etlens/core/element_reader.h>
#include <etlens/core/statistics.h>
#include <etlens/evaluator/output_agreement.h>
#include <etlens/ops/views.h>

namespace etlens {
namespace {

bool has_no_finite_element(const Tensor& tensor) {
  if (!tensor.has_data()) return false;
  const NonFiniteCounts counts = count_non_finite(tensor);
  return counts.any() && counts.nan + counts.inf == tensor.numel();
}

// The power of the error, and that of the reference.
std::pair<double, double> powers_of(const Tensor& reference, const Tensor* actual) {
  if (actual == nullptr) return {INFINITY, 0};
  double noise = 0;
  double signal = 0;
  for_each_pair(reference, *actual, [&](double expected, double given) {
    // A mask such as -1e9 is filled in exactly, and would drown the scores beside it.
    constexpr double kSmallestMask = 1e4;
    if (given == expected && std::abs(expected) >= kSmallestMask) return;
    if (std::abs(expected) < kMaskMagnitude) {
      noise += (given - expected) * (given - expected);
      signal += expected * expected;
    } else if (std::isnan(expected) ? !std::isnan(given)
                                    : !(given / expected > 0.5) && given != expected) {
      noise = INFINITY;
    }
  });
  return {std::isnan(noise) ? INFINITY : noise, signal};
}

// A segmentation's scores are [batch, classes, rows, columns].
Tensor with_classes_last(const Tensor& scores) {
  const bool is_image = scores.rank() >= 4 && scores.sizes[1] > 1;
  return is_image ? transposed(scores, 1, scores.rank() - 1) : scores;
}

// Zero if the tensor holds no scores.
int64_t class_count(const Tensor& scores) {
  for (size_t dim = scores.rank(); dim-- > (scores.rank() > 1 ? 1 : 0);) {
    if (scores.sizes[dim] > 1) return scores.sizes[dim];
  }
  return 0;
}

void take_log_softmax(std::span<double> row) {
  const double highest = std::ranges::max(row);
  double sum = 0;
  for (const double score : row) sum += std::exp(score - highest);
  const double total = highest + std::log(sum);
  for (double& score : row) score -= total;
}

double divergence_between(std::span<double> reference, std::span<double> actual) {
  if (std::ranges::any_of(reference, [](double score) { return std::isnan(score); }))
    return INFINITY;
  take_log_softmax(reference);
  take_log_softmax(actual);
  double sum = 0;
  for (size_t i = 0; i < reference.size(); ++i) {
    const double probability = std::exp(reference[i]);
    if (probability > 0) sum += probability * (reference[i] - actual[i]);
  }
  return std::isnan(sum) ? INFINITY : std::max(sum, 0.0);
}

}  // namespace

std::optional<size_t> non_finite_output(std::span<const Value> outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::optional<Tensor> tensor = as_tensor(outputs[i]);
    if (tensor && has_no_finite_element(as_reals(*tensor))) return i;
  }
  return std::nullopt;
}

void OutputAgreement::Ratio::add(double numerator, double denominator) {
  ++calls;
  numerators += numerator;
  denominators += denominator;
  numerator_squares += numerator * numerator;
  denominator_squares += denominator * denominator;
  products += numerator * denominator;
}

std::optional<Estimate> OutputAgreement::Ratio::estimate() const {
  if (calls == 0) return std::nullopt;
  const double ratio = numerators == 0 ? 0 : numerators / denominators;
  if (calls == 1 || !std::isnormal(ratio)) return Estimate{ratio};
  const double residuals =
      numerator_squares - 2 * ratio * products + ratio * ratio * denominator_squares;
  return Estimate{ratio, std::sqrt(std::max(residuals, 0.0) * calls / (calls - 1)) / denominators};
}

void OutputAgreement::add(std::span<const Value> reference, std::span<const Value> actual) {
  noises_.resize(std::max(noises_.size(), reference.size()));
  for (size_t i = 0; i < reference.size(); ++i) {
    std::optional<Tensor> expected = as_tensor(reference[i]);
    if (!expected) continue;
    std::optional<Tensor> given = i < actual.size() ? as_tensor(actual[i]) : std::nullopt;
    expected = as_reals(*expected);
    if (given) given = as_reals(*given);
    const bool is_measurable =
        given && given->sizes == expected->sizes && !has_no_finite_element(*expected);
    const Tensor* comparable = is_measurable ? &*given : nullptr;
    if (is_floating(expected->dtype)) {
      const auto [noise, signal] = powers_of(*expected, comparable);
      noises_[i].add(noise, signal);
    }
    if (i == 0) add_predictions(*expected, comparable);
  }
}

void OutputAgreement::add_predictions(const Tensor& reference, const Tensor* actual) {
  const bool has_scores = is_floating(reference.dtype);
  const Tensor scores = with_classes_last(reference);
  const int64_t classes = has_scores ? class_count(scores) : 1;
  if (classes == 0 || reference.numel() == 0) return;
  double same = 0;
  double divergence = actual != nullptr ? 0 : INFINITY;
  std::vector<double> expected;
  std::vector<double> given;
  const auto add_element = [&](double from_reference, double from_actual) {
    expected.push_back(from_reference);
    given.push_back(from_actual);
    if (std::ssize(expected) < classes) return;
    if (has_scores) {
      const bool has_same_top = std::ranges::max_element(expected) - expected.begin() ==
                                std::ranges::max_element(given) - given.begin();
      const double of_row = divergence_between(expected, given);
      same += has_same_top && std::isfinite(of_row) ? 1 : 0;
      divergence += of_row;
    } else {
      same += from_reference == from_actual ? 1 : 0;
    }
    expected.clear();
    given.clear();
  };
  if (actual != nullptr) for_each_pair(scores, with_classes_last(*actual), add_element);
  const int64_t rows = reference.numel() / classes;
  same_top_.add(same, static_cast<double>(rows));
  if (has_scores) kl_.add(divergence, static_cast<double>(rows));
}

std::optional<Estimate> OutputAgreement::noise_ratio() const {
  std::optional<Estimate> worst;
  for (const Ratio& output : noises_) {
    const std::optional<Estimate> ratio = output.estimate();
    if (ratio && (!worst || ratio->value > worst->value)) worst = ratio;
  }
  return worst;
}

std::optional<double> OutputAgreement::snr_db() const {
  const std::optional<Estimate> ratio = noise_ratio();
  return ratio ? std::optional(snr_db_of(ratio->value)) : std::nullopt;
}

std::optional<Estimate> OutputAgreement::kl() const { return kl_.estimate(); }

std::optional<double> OutputAgreement::same_top() const {
  const std::optional<Estimate> share = same_top_.estimate();
  return share ? std::optional(share->value) : std::nullopt;
}

double snr_db_of(double noise_ratio) {
  return std::min(-10 * std::log10(noise_ratio), kHighestSnrDb);
}

double cost_db_of(double share, double noise_ratio) {
  const double most = kHighestSnrDb - std::max(snr_db_of(noise_ratio), 0.0);
  return std::min(snr_db_of(std::clamp(1 - share, 0.0, 1.0)), most) + 0.0;  // Never minus zero.
}

}  // namespace etlens
