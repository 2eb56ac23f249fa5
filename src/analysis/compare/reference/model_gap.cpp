#include <cmath>

#include <etlens/analysis/compare/findings/messages.h>
#include <etlens/analysis/compare/operator_traits.h>
#include <etlens/analysis/compare/reference/model_gap.h>

namespace etlens::comparing {
namespace {

constexpr double kFloatDb = 70;
constexpr double kHalfDb = 30;
constexpr double kBrainFloatDb = 15;
constexpr double kUnknownNoiseDb = 12;  // After a quantized operator whose noise is not predicted.

double power_ratio(double decibels) { return std::pow(10.0, decibels / 10); }

double min_snr_db_of_dtypes(const Graph& graph) {
  double least = kFloatDb;
  for (const auto& [name, type] : graph.tensor_types) {
    if (type.dtype == DType::Float16) least = std::min(least, kHalfDb);
    if (type.dtype == DType::BFloat16) least = std::min(least, kBrainFloatDb);
  }
  return least;
}

std::optional<Cause> weight_differing_from(const ReferenceCall::Info& reference_call,
                                           const Step& step) {
  for (const TrackedValue* operand : step.operands) {
    if (!operand->is_constant || !operand->is_known()) continue;
    for (const Derivation* source : steps_of(*operand->derivation)) {
      const auto* ours = std::get_if<Tensor>(&source->value);
      const auto theirs = reference_call.weights->find(source->name);
      if (ours == nullptr || theirs == reference_call.weights->end() ||
          !theirs->second.has_data() || theirs->second.dtype != ours->dtype ||
          same_bits(theirs->second, *ours)) {
        continue;
      }
      return Cause{Cause::Kind::Weight,
                   format("The weight {} is not the same in {}. Export both from one checkpoint.",
                          source->name, reference_call.name),
                   source->name};
    }
  }
  return std::nullopt;
}

std::optional<Cause> misquantized_weight(const ReferenceCall::Info& reference_call,
                                         const TrackedValue& result) {
  const QuantizationNoise* noise = result.propagated.noise.get();
  if (noise == nullptr || !noise->weight) return std::nullopt;
  return Cause{Cause::Kind::Weight,
               format("The quantized weight {} is further from the weight in {} than its scales "
                      "explain. Check its scales and its integers, and that both models come from "
                      "one checkpoint.",
                      noise->weight->name, reference_call.name),
               noise->weight->name};
}

// Noise may change the winner of an argmax, but not most of them.
Gap gap_of_integers(const Tensor& expected, const TrackedValue& tracked, const Tensor& actual,
                    const GapTolerance& tolerance, const ToleranceChecker& checker) {
  const int64_t count = checker.against(expected, actual).count;
  if (count == 0) return Gap::Usual;
  const QuantizationNoise* noise = tracked.propagated.noise.get();
  int64_t by_chance = (noise != nullptr ? 3 : 1) + actual.numel() / 4;
  for (size_t i = 0; noise != nullptr && i < noise->samples.size(); ++i) {
    const std::optional<Tensor> sample = as_tensor(noise->samples[i]);
    if (sample) by_chance += checker.against(*sample, actual).count / 2;
  }
  const bool is_noisy =
      noise != nullptr || tolerance.noise.mse > 0 || tolerance.min_snr_db < kFloatDb;
  return is_noisy && count <= by_chance ? Gap::Unlikely : Gap::Excessive;
}

}  // namespace

double min_snr_db_of(const Graph& graph, const NodeSites& sites, const Graph* other) {
  double least = min_snr_db_of_dtypes(graph);
  if (other != nullptr) least = std::min(least, min_snr_db_of_dtypes(*other));
  for (const auto& [instruction, unit] : sites.units()) {
    if (unit.may_use_half_precision()) least = std::min(least, kHalfDb);
  }
  return least;
}

double agreement_db(const Deviation& deviation) {
  constexpr double kNone = -1000;
  return deviation.snr_db > kNone ? deviation.snr_db : kNone;
}

bool is_sudden_drop(double before_db, double after_db) {
  constexpr double kStepDb = 12;
  return after_db < before_db - kStepDb;
}

Gap gap_between(const Tensor& expected, const TrackedValue& actual, const Deviation& deviation,
                const GapTolerance& tolerance) {
  if (deviation.max_abs_error <= actual.propagated.cancelled_rounding) return Gap::Usual;
  const NoiseLevel& noise = tolerance.noise;
  const double signal = std::pow(typical_magnitude(expected), 2);
  const double rounding =
      signal / power_ratio(noise.is_unknown ? kUnknownNoiseDb : tolerance.min_snr_db);
  constexpr double kUsualDb = 3;
  if (deviation.mse <= rounding + noise.mse * power_ratio(kUsualDb)) return Gap::Usual;
  // About one sound value in a thousand is further from its prediction.
  const double by_chance_db = 4 + 16 / std::sqrt(noise.spread);
  return deviation.mse <= rounding + noise.mse * power_ratio(by_chance_db) ? Gap::Unlikely
                                                                           : Gap::Excessive;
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
    constexpr double kTwoRoundings = 1.0 / 6;  // In steps squared.
    return {deviation,
            gap_between(wanted, actual, deviation,
                        {tolerance.min_snr_db, tolerance.noise + NoiseLevel{kTwoRoundings}})};
  }
  if (!is_floating(tensor.dtype)) {
    return {deviation, gap_of_integers(wanted, actual, tensor, tolerance, checker)};
  }
  // Noise that drowns the signal is a fault, however well it was predicted.
  constexpr int64_t kFewestForSignal = 8;
  const bool is_drowned = deviation.snr_db < 0 && tensor.numel() >= kFewestForSignal &&
                          actual.propagated.cancelled_rounding == 0;
  return {deviation,
          is_drowned ? Gap::Excessive : gap_between(wanted, actual, deviation, tolerance)};
}

void watch_cancellation(Step& step) {
  const std::string_view name = OpName(step.node().op).stem();
  const bool is_sum_of_two = name == "add" || name == "sub";
  TrackedValue& result = step.results[0];
  if (result.is_constant || result.tensor() == nullptr || !is_floating(result.tensor()->dtype) ||
      (!is_sum_of_two && arithmetic_of(step.node()) != Rounding::Accumulating)) {
    return;
  }
  // A small factor makes a product small, with no cancellation.
  std::optional<double> terms;
  for (const TrackedValue* operand : step.operands) {
    if (operand->tensor() == nullptr || !is_floating(operand->tensor()->dtype)) continue;
    const double size = typical_magnitude(*operand->tensor());
    if (size > 0 && (!terms || is_sum_of_two == (size > *terms))) terms = size;
  }
  constexpr double kLeastCancellation = 64;
  if (!terms || typical_magnitude(*result.tensor()) * kLeastCancellation > *terms) return;
  const double epsilon =
      std::max(16 * epsilon_of(DType::Float32), epsilon_of(result.tensor()->dtype));
  result.propagated.cancelled_rounding =
      std::max(result.propagated.cancelled_rounding, epsilon * *terms);
}

Divergence drift_from(const ReferenceCall::Info& reference_call, const Step& step,
                      const TrackedValue& result, const ToleranceChecker& checker) {
  const auto& expected = std::get<Tensor>(*result.propagated.reference);
  Divergence divergence =
      wrong_result(expected, *result.tensor(), checker.against(expected, *result.tensor()));
  divergence.message =
      format("it parts from {} here, with a signal-to-noise ratio of {:.1f} dB",
             reference_call.name, deviation_between(expected, *result.tensor()).snr_db);
  divergence.cause = weight_differing_from(reference_call, step);
  if (const double noise = noise_level_of(result).mse; noise > 0) {
    divergence.message += format(", where its scales predict {:.1f}",
                                 20 * std::log10(typical_magnitude(expected) / std::sqrt(noise)));
    if (!divergence.cause) divergence.cause = misquantized_weight(reference_call, result);
  }
  return divergence;
}

}  // namespace etlens::comparing
