#include <cmath>

#include <etlens/analysis/compare/reference/model_gap.h>
#include <etlens/analysis/compare/thresholds.h>

namespace etlens::comparing {
namespace {

double power_ratio(double decibels) { return std::pow(10.0, decibels / 10); }

double min_snr_db_of_dtypes(const Graph& graph) {
  double least = kFloat32Db;
  for (const auto& [name, type] : graph.tensor_types) {
    if (type.dtype == DType::Float16) least = std::min(least, kFloat16Db);
    if (type.dtype == DType::BFloat16) least = std::min(least, kBFloat16Db);
  }
  return least;
}

// Noise may change the winner of an argmax, but not most of them.
Gap gap_of_integers(const Tensor& expected, const TrackedValue& tracked, const Tensor& actual,
                    const GapTolerance& tolerance, const ToleranceChecker& checker) {
  const int64_t count = checker.against(expected, actual).count;
  if (count == 0) return Gap::Usual;
  const QuantizationNoise* noise = tracked.propagated.noise.get();
  int64_t by_chance = indices_changed_by_chance(actual.numel(), noise != nullptr);
  for (size_t i = 0; noise != nullptr && i < noise->samples.size(); ++i) {
    const std::optional<Tensor> sample = as_tensor(noise->samples[i]);
    if (sample) by_chance += checker.against(*sample, actual).count / 2;
  }
  const bool is_noisy =
      noise != nullptr || tolerance.noise.mse > 0 || tolerance.min_snr_db < kFloat32Db;
  return is_noisy && count <= by_chance ? Gap::Unlikely : Gap::Excessive;
}

}  // namespace

double min_snr_db_of(const Graph& graph, const NodeSites& sites, const Graph* other) {
  double least = min_snr_db_of_dtypes(graph);
  if (other != nullptr) least = std::min(least, min_snr_db_of_dtypes(*other));
  for (const auto& [instruction, unit] : sites.units()) {
    if (unit.may_use_half_precision()) least = std::min(least, kFloat16Db);
  }
  return least;
}

double agreement_db(const Deviation& deviation) {
  constexpr double kNone = -1000;
  return deviation.snr_db > kNone ? deviation.snr_db : kNone;
}

Gap gap_between(const Tensor& expected, const TrackedValue& actual, const Deviation& deviation,
                const GapTolerance& tolerance) {
  if (deviation.max_abs_error <= actual.propagated.cancelled_rounding) return Gap::Usual;
  const NoiseLevel& noise = tolerance.noise;
  const double signal = std::pow(typical_magnitude(expected), 2);
  const double rounding =
      signal / power_ratio(noise.is_unknown ? kUnknownNoiseDb : tolerance.min_snr_db);
  const auto is_within = [&](double excess_db) {
    return deviation.mse <= rounding + noise.mse * power_ratio(excess_db);
  };
  if (is_within(kUsualExcessDb)) return Gap::Usual;
  return is_within(chance_excess_db(noise.spread)) ? Gap::Unlikely : Gap::Excessive;
}

OutputGap output_gap_between(const Tensor& expected, const TrackedValue& actual,
                             const GapTolerance& tolerance, const ToleranceChecker& checker) {
  const Tensor tensor = as_tensor(actual.value).value();
  const bool is_scalar = expected.numel() == 1 && tensor.numel() == 1;
  if (expected.sizes != tensor.sizes && !is_scalar) return {};
  const Tensor wanted = expected.reshaped(tensor.sizes);
  const Deviation deviation = deviation_between(wanted, tensor);
  if (checker.has_fixed_tolerance()) {
    return {deviation, checker.against(wanted, tensor) ? Gap::Excessive : Gap::Usual};
  }
  if (actual.propagated.noise && actual.propagated.noise->quantizer != nullptr) {
    constexpr double kTwoRoundings = 1.0 / 6;  // Each model adds a twelfth of a step squared.
    return {deviation,
            gap_between(wanted, actual, deviation,
                        {tolerance.min_snr_db, tolerance.noise + NoiseLevel{kTwoRoundings}})};
  }
  if (!is_floating(tensor.dtype)) {
    return {deviation, gap_of_integers(wanted, actual, tensor, tolerance, checker)};
  }
  // Noise that drowns the signal is a fault, however well it was predicted.
  const bool is_drowned = deviation.snr_db < 0 && tensor.numel() >= kFewestForSignal &&
                          actual.propagated.cancelled_rounding == 0;
  return {deviation,
          is_drowned ? Gap::Excessive : gap_between(wanted, actual, deviation, tolerance)};
}

void watch_cancellation(Step& step) {
  const std::string_view name = OpName(step.node().op).stem();
  const bool is_sum_of_two = name == "add" || name == "sub";
  TrackedValue& result = step.results[0];
  if (result.is_constant || !result.holds_floats() ||
      (!is_sum_of_two && step.traits.rounding != Rounding::Accumulating)) {
    return;
  }
  // The terms are as large as an add's larger operand. For a product take the smaller operand, as a
  // small factor makes the result small with no cancellation.
  std::optional<double> terms;
  for (const TrackedValue* operand : step.operands) {
    if (!operand->holds_floats()) continue;
    const double size = typical_magnitude(*operand->tensor());
    if (size > 0 && (!terms || is_sum_of_two == (size > *terms))) terms = size;
  }
  if (!terms || typical_magnitude(*result.tensor()) * kLeastCancellation > *terms) return;
  const double epsilon =
      std::max(kCancelledEpsilons * epsilon_of(DType::Float32), epsilon_of(result.tensor()->dtype));
  double& rounding = result.propagated.cancelled_rounding;
  rounding = std::max(rounding, epsilon * *terms);
}

}  // namespace etlens::comparing
