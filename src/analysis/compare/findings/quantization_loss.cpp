#include <cmath>

#include <etlens/analysis/compare/findings/quantization_loss.h>
#include <etlens/analysis/compare/thresholds.h>
#include <etlens/core/element_reader.h>

namespace etlens::comparing {
namespace {

// The operand below which the activation is constant, or as good as. Minus infinity for other
// nodes.
double floor_of(const Node& node) {
  static const std::map<std::string_view, double> kFloors = {
      {"relu", 0}, {"gelu", -2}, {"hardswish", -3}, {"silu", -4}, {"mish", -4}};
  if (number_argument(node, "min_val") >= 0 || number_argument(node, "min") >= 0) return 0;
  const auto found = kFloors.find(OpName(node.op).stem());
  return found != kFloors.end() ? found->second : -kInfinity;
}

// The lowest floor among all that read the value, once it is dequantized.
double floor_of_readers(std::string_view name, const Graph& graph) {
  std::optional<double> lowest;
  for (const Node& node : graph.nodes) {
    if (std::ranges::count(operand_names(node), name) == 0) continue;
    const double floor = traits_of(node.op).is(Family::Dequantize)
                             ? floor_of_readers(value_names(node.outputs).front(), graph)
                             : floor_of(node);
    lowest = std::min(lowest.value_or(floor), floor);
  }
  return lowest.value_or(-kInfinity);
}

struct Loss {
  double signal = 0;
  double clipping = 0;
  double rounding = 0;
  int64_t clipped = 0;
  WorstElement worst;

  double snr_db(double noise) const { return 10 * std::log10(signal / noise); }
};

Loss loss_of(const Tensor& tensor, double scale, double low, double high, double floor) {
  Loss loss;
  int64_t worst_position = 0;
  for_each_element(tensor, [&](double element, int64_t position) {
    if (!(std::abs(element) < kMaskMagnitude)) return;
    const double real = std::max(element, floor);
    const double kept = std::clamp(std::rint(real / scale) * scale, low, high);
    const double error = std::abs(kept - real);
    const bool is_clipped = real > high + scale / 2 || real < low - scale / 2;
    loss.signal += real * real;
    (is_clipped ? loss.clipping : loss.rounding) += error * error;
    loss.clipped += is_clipped ? 1 : 0;
    if (error <= std::abs(loss.worst.actual - loss.worst.expected)) return;
    worst_position = position;
    loss.worst.actual = kept;
    loss.worst.expected = real;
  });
  loss.worst.index = index_at(worst_position, tensor.sizes);
  return loss;
}

// An upper estimate of the range's signal-to-noise ratio: a few elements may be small by chance.
double best_likely_snr_db(const Loss& loss, int64_t count, PooledRounding& pool) {
  if (count >= kEnoughElements) return loss.snr_db(loss.rounding);
  if (pool.signals.insert(loss.signal).second) {
    pool.signal += loss.signal;
    pool.rounding += loss.rounding;
    pool.count += count;
  }
  return 10 * std::log10(pool.signal / pool.rounding) + kChanceDb / static_cast<double>(pool.count);
}

std::optional<Anomaly> find_activation_loss(const Step& step, bool knows_noise,
                                            RoundingHistory& history) {
  const Node& node = step.node();
  if (step.operands.size() != 1) return std::nullopt;
  const TrackedValue& source = *step.operands[0];
  const Tensor* tensor = source.tensor();
  const auto scale = number_argument(node, "scale");
  const auto zero = number_argument(node, "zero_point");
  const auto least = number_argument(node, "quant_min");
  const auto most = number_argument(node, "quant_max");
  if (tensor == nullptr || tensor->numel() == 0 || source.is_constant || source.is_uncertain ||
      !(scale > 0) || !zero || !least || !(most >= least)) {
    return std::nullopt;
  }
  const double low = (*least - *zero) * *scale;
  const double high = (*most - *zero) * *scale;
  Loss loss = loss_of(*tensor, *scale, low, high, -INFINITY);
  if (loss.snr_db(loss.clipping) < kSevereClippingDb) {
    loss = loss_of(*tensor, *scale, low, high,
                   floor_of_readers(value_names(node.outputs).front(), *step.placed.graph));
  }
  const bool clips = loss.snr_db(loss.clipping) < kSevereClippingDb;
  const double snr_db = loss.snr_db(clips ? loss.clipping : loss.rounding);
  const double likely_db = best_likely_snr_db(loss, tensor->numel(), history[&node]);
  const double coarse_db = nominal_snr_db(step) - kCoarseActivationDb;
  if (!clips && !(snr_db < coarse_db && likely_db < coarse_db)) return std::nullopt;
  if (!clips && snr_db >= kSevereRoundingDb) {
    const NoiseLevel before = noise_level_of(source);
    const double after = before.mse + loss.rounding / static_cast<double>(tensor->numel());
    if (!knows_noise || before.is_unknown || after < kLeastNoiseGrowth * before.mse) return {};
  }

  const Node* producer = source.producer.node;
  const std::string name =
      producer != nullptr ? producer->name : std::string(operand_names(node)[0]);
  const std::string_view module = producer != nullptr ? producer->origin.module() : "";
  const std::string what = module.empty() ? name : format("{} (in {})", name, module);
  const ElementSummary seen = summarize_elements(*tensor);
  const double fraction = static_cast<double>(loss.clipped) / static_cast<double>(tensor->numel());
  Cause cause{
      clips ? Cause::Kind::Clipping : Cause::Kind::Coarse,
      format("The quantization range of {} is {:.4g} to {:.4g}, but its values run from {:.4g} to "
             "{:.4g}, so {}. Calibrate on inputs like these, or leave the layer in float.",
             what, low, high, seen.min, seen.max,
             clips ? format("it clips {:.3g}% of them", 100 * fraction)
                   : format("steps of {:.4g} leave only {:.1f} dB of them", *scale, snr_db)),
      name};
  if (clips) cause.fraction = fraction;
  const std::string message =
      clips ? format("it clips {:.3g}% of the result of {}", 100 * fraction, name)
            : format("it rounds away much of the result of {}", name);
  return Anomaly{.divergence = {.message = message, .worst = loss.worst, .cause = std::move(cause)},
                 .loss_db = snr_db,
                 .is_severe = clips || snr_db < kSevereRoundingDb};
}

std::optional<Anomaly> find_weight_loss(const Step& step, NoisePredictor& predictor) {
  const TrackedValue& result = step.results[0];
  for (const TrackedValue* operand : step.operands) {
    const QuantizationNoise* noise = operand->propagated.noise.get();
    if (result.is_constant || !operand->is_constant || noise == nullptr || !noise->weight) continue;
    const QuantizedWeight& weight = *noise->weight;
    if (!(weight.snr_db < weight.nominal_db - kCoarseWeightDb)) continue;
    const double mse = noise_level_of(result).mse;
    if (mse == 0 || !(mse >= kLeastNoiseGrowth * predictor.inherited_mse(step))) continue;
    const Cause cause{
        Cause::Kind::Coarse,
        format("Outliers stretch the quantization range of the weight {}, so its steps leave "
               "{:.1f} dB of a typical element, where that width should leave about {:.0f}. "
               "Quantize it by channel or by group, or leave the layer in float.",
               weight.name, weight.snr_db, weight.nominal_db),
        weight.name};
    return Anomaly{.divergence = {.message = "its weight is rounded too coarsely", .cause = cause},
                   .loss_db = weight.snr_db,
                   .is_severe = weight.snr_db < kSevereRoundingDb};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Anomaly> find_quantization_loss(const Step& step, NoisePredictor* predictor,
                                              RoundingHistory& history) {
  if (step.traits.is(Family::Quantize))
    return find_activation_loss(step, predictor != nullptr, history);
  return predictor != nullptr ? find_weight_loss(step, *predictor) : std::nullopt;
}

bool dilutes_loss(const Step& step, const Anomaly& loss) {
  const TrackedValue& result = step.results[0];
  if (loss.is_severe || result.tensor() == nullptr || OpName(step.node().op).stem() != "add" ||
      std::ranges::any_of(step.operands, &TrackedValue::is_constant)) {
    return false;
  }
  const NoiseLevel noise = noise_level_of(result);
  const double snr_db = 20 * std::log10(typical_magnitude(*result.tensor()) / std::sqrt(noise.mse));
  return !noise.is_unknown && snr_db > kSoundInt8Db;
}

// A loss is not to blame if a sound layer of fewer bits on the way loses more.
bool is_harmful_loss(const Anomaly& loss, const TrackedValue& output, double output_db) {
  const QuantizationNoise* noise = output.propagated.noise.get();
  return output_db < kSoundInt8Db &&
         (loss.is_severe || noise == nullptr || loss.loss_db < noise->least_nominal_db);
}

}  // namespace etlens::comparing
