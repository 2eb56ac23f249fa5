#include <cmath>

#include <etlens/analysis/compare/descriptions.h>
#include <etlens/analysis/compare/model_gap.h>
#include <etlens/analysis/compare/operator_traits.h>

namespace etlens::comparing {
namespace {

constexpr double kFloatDb = 70;
constexpr double kHalfDb = 30;
constexpr double kBrainFloatDb = 15;
constexpr double kUnknownNoiseDb = 12;  // After a quantized operator whose noise is not predicted.

double power_ratio(double decibels) { return std::pow(10.0, decibels / 10); }

double sound_agreement_of(const Graph& graph) {
  double least = kFloatDb;
  for (const auto& [name, type] : graph.tensor_types) {
    if (type.dtype == DType::Float16) least = std::min(least, kHalfDb);
    if (type.dtype == DType::BFloat16) least = std::min(least, kBrainFloatDb);
  }
  return least;
}

std::optional<Cause> weight_differing_from(const Counterpart::Facts& counterpart,
                                           const Step& step) {
  for (const Fact* operand : step.operands) {
    if (!operand->is_constant || !operand->is_known()) continue;
    for (const Derivation* source : steps_of(*operand->derivation)) {
      const auto* ours = std::get_if<Tensor>(&source->value);
      const auto theirs = counterpart.weights->find(source->name);
      if (ours == nullptr || theirs == counterpart.weights->end() || !theirs->second.has_data() ||
          theirs->second.dtype != ours->dtype || same_bits(theirs->second, *ours)) {
        continue;
      }
      return Cause{Cause::Kind::Weight,
                   format("The weight {} is not the same in {}. Export both from one checkpoint.",
                          source->name, counterpart.name),
                   source->name};
    }
  }
  return std::nullopt;
}

std::optional<Cause> misquantized_weight(const Counterpart::Facts& counterpart,
                                         const Fact& result) {
  const QuantizationNoise* noise = result.lineage.noise.get();
  if (noise == nullptr || !noise->weight) return std::nullopt;
  return Cause{Cause::Kind::Weight,
               format("The quantized weight {} is further from the weight in {} than its scales "
                      "explain. Check its scales and its integers, and that both models come from "
                      "one checkpoint.",
                      noise->weight->name, counterpart.name),
               noise->weight->name};
}

// Noise may change the winner of an argmax, but not most of them.
Gap gap_of_integers(const Tensor& expected, const Fact& fact, const Tensor& actual,
                    const Tolerance& tolerance, const Judge& judge) {
  const int64_t count = judge.against(expected, actual).count;
  if (count == 0) return Gap::Usual;
  const QuantizationNoise* noise = fact.lineage.noise.get();
  int64_t by_chance = (noise != nullptr ? 3 : 1) + actual.numel() / 4;
  for (size_t i = 0; noise != nullptr && i < noise->samples.size(); ++i) {
    const std::optional<Tensor> sample = as_tensor(noise->samples[i]);
    if (sample) by_chance += judge.against(*sample, actual).count / 2;
  }
  const bool is_noisy =
      noise != nullptr || tolerance.noise.mse > 0 || tolerance.sound_db < kFloatDb;
  return is_noisy && count <= by_chance ? Gap::Unlikely : Gap::Excessive;
}

}  // namespace

double sound_agreement_db(const Graph& graph, const NodeSites& sites, const Graph* other) {
  double least = sound_agreement_of(graph);
  if (other != nullptr) least = std::min(least, sound_agreement_of(*other));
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

Gap gap_between(const Tensor& expected, const Fact& actual, const Deviation& deviation,
                const Tolerance& tolerance) {
  if (deviation.max_abs_error <= actual.lineage.cancelled_rounding) return Gap::Usual;
  const NoiseLevel& noise = tolerance.noise;
  const double signal = std::pow(typical_magnitude(expected), 2);
  const double rounding =
      signal / power_ratio(noise.is_unknown ? kUnknownNoiseDb : tolerance.sound_db);
  constexpr double kUsualDb = 3;
  if (deviation.mse <= rounding + noise.mse * power_ratio(kUsualDb)) return Gap::Usual;
  // About one sound value in a thousand is further from its prediction.
  const double by_chance_db = 4 + 16 / std::sqrt(noise.spread);
  return deviation.mse <= rounding + noise.mse * power_ratio(by_chance_db) ? Gap::Unlikely
                                                                           : Gap::Excessive;
}

OutputGap output_gap_between(const Tensor& expected, const Fact& actual, const Tolerance& tolerance,
                             const Judge& judge) {
  const Tensor tensor = as_tensor(actual.value).value();
  const bool is_scalar = expected.numel() == 1 && tensor.numel() == 1;
  if (expected.sizes != tensor.sizes && !is_scalar) return {};
  const Tensor wanted = expected.reshaped(tensor.sizes);
  const Deviation deviation = deviation_between(wanted, tensor);
  if (judge.has_fixed_tolerance()) {
    return {deviation, judge.against(wanted, tensor) ? Gap::Excessive : Gap::Usual};
  }
  if (actual.lineage.noise && actual.lineage.noise->quantizer != nullptr) {
    constexpr double kTwoRoundings = 1.0 / 6;  // In steps squared.
    return {deviation,
            gap_between(wanted, actual, deviation,
                        {tolerance.sound_db, tolerance.noise + NoiseLevel{kTwoRoundings}})};
  }
  if (!is_floating(tensor.dtype)) {
    return {deviation, gap_of_integers(wanted, actual, tensor, tolerance, judge)};
  }
  // Noise that drowns the signal is a fault, however well it was predicted.
  constexpr int64_t kFewestForSignal = 8;
  const bool is_drowned = deviation.snr_db < 0 && tensor.numel() >= kFewestForSignal &&
                          actual.lineage.cancelled_rounding == 0;
  return {deviation,
          is_drowned ? Gap::Excessive : gap_between(wanted, actual, deviation, tolerance)};
}

void watch_cancellation(Step& step) {
  const std::string_view name = plain_name(step.node());
  const bool is_sum_of_two = name == "add" || name == "sub";
  Fact& result = step.results[0];
  if (result.is_constant || result.tensor() == nullptr || !is_floating(result.tensor()->dtype) ||
      (!is_sum_of_two && arithmetic_of(step.node()) != Arithmetic::Accumulating)) {
    return;
  }
  // A small factor makes a product small, with no cancellation.
  std::optional<double> terms;
  for (const Fact* operand : step.operands) {
    if (operand->tensor() == nullptr || !is_floating(operand->tensor()->dtype)) continue;
    const double size = typical_magnitude(*operand->tensor());
    if (size > 0 && (!terms || is_sum_of_two == (size > *terms))) terms = size;
  }
  constexpr double kLeastCancellation = 64;
  if (!terms || typical_magnitude(*result.tensor()) * kLeastCancellation > *terms) return;
  const double epsilon =
      std::max(16 * epsilon_of(DType::Float32), epsilon_of(result.tensor()->dtype));
  result.lineage.cancelled_rounding = std::max(result.lineage.cancelled_rounding, epsilon * *terms);
}

Divergence parting_from(const Counterpart::Facts& counterpart, const Step& step, const Fact& result,
                        const Judge& judge) {
  const auto& expected = std::get<Tensor>(*result.lineage.reference);
  Divergence divergence =
      wrong_result(expected, *result.tensor(), judge.against(expected, *result.tensor()));
  divergence.message =
      format("it parts from {} here, with a signal-to-noise ratio of {:.1f} dB", counterpart.name,
             deviation_between(expected, *result.tensor()).snr_db);
  divergence.cause = weight_differing_from(counterpart, step);
  if (const double noise = noise_level_of(result).mse; noise > 0) {
    divergence.message += format(", where its scales predict {:.1f}",
                                 20 * std::log10(typical_magnitude(expected) / std::sqrt(noise)));
    if (!divergence.cause) divergence.cause = misquantized_weight(counterpart, result);
  }
  return divergence;
}

}  // namespace etlens::comparing
