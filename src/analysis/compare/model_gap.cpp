#include <etlens/analysis/compare/descriptions.h>
#include <etlens/analysis/compare/model_gap.h>
#include <etlens/analysis/compare/operator_traits.h>

namespace etlens::comparing {
namespace {

constexpr double kFloatDb = 70;
constexpr double kHalfDb = 30;
constexpr double kBrainFloatDb = 15;
constexpr double kQuantizedDb = 12;

double sound_agreement_of(const Graph& graph) {
  double least = quantizes(graph) ? kQuantizedDb : kFloatDb;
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

OutputGap gap_between(const Tensor& expected, const Tensor& actual, double sound_db,
                      const Judge& judge) {
  const bool is_scalar = expected.numel() == 1 && actual.numel() == 1;
  if (expected.sizes != actual.sizes && !is_scalar) return {};
  const Tensor wanted = expected.reshaped(actual.sizes);
  const Deviation deviation = deviation_between(wanted, actual);
  if (judge.has_fixed_tolerance() || !is_floating(actual.dtype)) {
    return {deviation, !judge.against(wanted, actual)};
  }
  // A result that should be zero is all noise.
  constexpr double kNegligible = 1e-6;
  return {deviation, deviation.snr_db >= sound_db || deviation.max_abs_error < kNegligible};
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
  return divergence;
}

}  // namespace etlens::comparing
