#include <cmath>
#include <numbers>

#include <etlens/analysis/compare/thresholds.h>
#include <etlens/analysis/compare/values/combined.h>
#include <etlens/analysis/compare/values/quantization_noise.h>
#include <etlens/analysis/join/lowering.h>
#include <etlens/core/element_reader.h>
#include <etlens/core/statistics.h>
#include <etlens/ops/elements.h>

namespace etlens::comparing {
namespace {

Tensor first_tensor(const std::vector<Value>& results) {
  const auto* tensor = std::get_if<Tensor>(&results.at(0));
  require(tensor != nullptr, "it gives no tensor");
  return *tensor;
}

// Looked-up rows stay that table's while they are only cast, unpacked or rearranged.
std::optional<DType> table_dtype_after(const Step& step) {
  if (step.operands.empty() || step.results[0].is_constant) return std::nullopt;
  const TrackedValue& first = *step.operands[0];
  if (OpName(step.node().op).stem() == "embedding" && first.is_constant &&
      first.tensor() != nullptr)
    return first.tensor()->dtype;
  const std::optional<DType> dtype = first.propagated.table_dtype;
  const auto is_of_table = [&](const TrackedValue* each) {
    return each->is_constant || each->tensor() == nullptr || each->propagated.table_dtype == dtype;
  };
  const bool keeps_rows =
      step.traits.is(Family::Cast, Family::Elementwise) || step.traits.only_moves_data();
  return keeps_rows && std::ranges::all_of(step.operands, is_of_table) ? dtype : std::nullopt;
}

// So that only some rows of a table are dequantized, its integers and its scales are looked up.
bool scales_table_rows(const Step& step) {
  if (OpName(step.node().op).stem() != "mul" || step.operands.size() != 2) return false;
  const TrackedValue& levels = *step.operands[0];
  const std::optional<DType> scales = step.operands[1]->propagated.table_dtype;
  return levels.propagated.table_dtype == DType::Int8 && levels.tensor() != nullptr && scales &&
         is_floating(*scales);
}

// Whether the step turns the integers of its first operand into real numbers. Weight-only
// quantization often spells that as a cast and a product.
bool restores_reals(const Step& step) {
  if (step.operands.empty()) return false;
  const TrackedValue& source = *step.operands[0];
  const bool casts_weight = step.traits.is(Family::Cast) && source.is_constant &&
                            source.tensor() != nullptr && source.tensor()->dtype == DType::Int8 &&
                            step.results[0].holds_floats();
  return casts_weight || scales_table_rows(step) || step.traits.is(Family::Dequantize) ||
         step.traits.table_bits > 0;
}

// A dequantize with another scale than its quantize makes an error that is not rounding noise.
bool have_same_scale(const Node& quantizer, const Node& dequantizer) {
  return number_argument(quantizer, "scale") == number_argument(dequantizer, "scale") &&
         number_argument(quantizer, "zero_point") == number_argument(dequantizer, "zero_point");
}

QuantizedWeight weight_of(const Step& step, const Tensor& real, const Tensor& moved) {
  double magnitude = 0;
  double noise = 0;
  for_each_pair(real, moved, [&](double element, double other) {
    magnitude += std::abs(element);
    noise += (element - other) * (element - other);
  });
  // The power of a normal distribution of this mean magnitude, which outliers hardly change.
  const double signal =
      std::numbers::pi / 2 * magnitude * magnitude / static_cast<double>(real.numel());
  // Rounding spares the largest element, so a weight of zeros has lost nothing.
  const double snr_db = signal > 0 ? 10 * std::log10(signal / noise) : kInfinity;
  const TrackedValue& source = *step.operands[0];
  return {source.is(Derivation::Kind::Weight) ? source.derivation->name : step.node().name, snr_db,
          nominal_snr_db(step)};
}

}  // namespace

// Of each quantized element that the operator reads or writes.
int bits_of(const Node& quantizer) {
  const int bits = traits_of(quantizer.op).table_bits;
  return bits > 0 ? bits : 8;
}

double nominal_snr_db(const Step& step) {
  const Node& quantizer = step.node();
  double widest = (1 << bits_of(quantizer)) - 1;
  // These state no range, and an int8 may hold 4 bits.
  if (step.traits.is(Family::Cast) || scales_table_rows(step)) {
    const ElementSummary levels = summarize_elements(*step.operands[0]->tensor());
    const auto reach = static_cast<uint64_t>(std::fmax(std::fmax(-levels.min, levels.max + 1), 1));
    widest = static_cast<double>(2 * std::bit_ceil(reach) - 1);
  }
  const auto least = number_argument(quantizer, "quant_min");
  const auto most = number_argument(quantizer, "quant_max");
  const double steps = least && most ? std::clamp(*most - *least, 1.0, widest) : widest;
  return 20 * std::log10(steps * std::sqrt(12.0) / kDeviationsInRange);
}

NoiseLevel noise_level_of(const TrackedValue& tracked) {
  const QuantizationNoise* noise = tracked.propagated.noise.get();
  if (noise == nullptr) return {};
  const std::optional<Tensor> tensor = as_tensor(tracked.value);
  if (noise->samples.empty() || !tensor) return {.is_unknown = true};
  double squares = 0;
  double fourth_powers = 0;
  for (const Value& value : noise->samples) {
    const std::optional<Tensor> sample = as_tensor(value);
    if (!sample || sample->numel() != tensor->numel()) return {.is_unknown = true};
    for_each_pair(*tensor, *sample, [&](double a, double b) {
      if (!(std::abs(a - b) < kMaskMagnitude)) return;
      const double square = (a - b) * (a - b);
      squares += square;
      fourth_powers += square * square;
    });
  }
  if (squares == 0) return {};
  const auto runs = static_cast<double>(noise->samples.size());
  return {squares / runs / static_cast<double>(tensor->numel()),
          std::max(1.0, squares * squares / fourth_powers / runs)};
}

NoiseLevel operator+(const NoiseLevel& a, const NoiseLevel& b) {
  return {a.mse + b.mse, std::min(a.spread, b.spread), a.is_unknown || b.is_unknown};
}

// To save memory a weight has just one sample, whose errors get new random signs in each run.
std::vector<Value> NoisePredictor::operands_in(const Step& step, size_t run, bool moves_weights) {
  std::vector<Value> operands;
  for (const TrackedValue* operand : step.operands) {
    const QuantizationNoise* noise = operand->propagated.noise.get();
    if (noise == nullptr || noise->samples.empty() || (operand->is_constant && !moves_weights)) {
      operands.push_back(operand->value);
      continue;
    }
    Value& sample = operands.emplace_back(noise->samples[run % noise->samples.size()]);
    const Tensor* weight = operand->tensor();
    const auto* moved = std::get_if<Tensor>(&sample);
    if (run == 0 || !operand->is_constant || weight == nullptr || moved == nullptr ||
        !is_floating(weight->dtype) || moved->numel() != weight->numel()) {
      continue;
    }
    sample = combined(*weight, *moved, [&](double element, double other) {
      return (random_() & 0x100U) != 0 ? other : 2 * element - other;
    });
  }
  return operands;
}

// The step size at each element, in any scheme: the result for all ones, less that for all zeros.
Tensor NoisePredictor::steps_of_dequantize(const Step& step) {
  const Tensor* source = step.operands[0]->tensor();
  require(source != nullptr && (!is_floating(source->dtype) || scales_table_rows(step)),
          "its steps are uneven");
  std::vector<Value> operands = operands_in(step, 0, /*moves_weights=*/false);
  const auto result_for = [&](int64_t level) {
    const Tensor levels = Tensor::zeros(source->dtype, source->sizes);
    if (level != 0) fill_elements(levels, level);
    operands[0] = levels;
    return first_tensor(evaluator_(step.placed, operands));
  };
  const int64_t ones = 0xFF / ((1 << bits_of(step.node())) - 1);  // A 1 in each element of a byte.
  return combined(result_for(ones), result_for(0), std::minus());
}

// For each result, its value in each run.
std::vector<std::vector<Value>> NoisePredictor::samples_of(const Step& step, bool is_predictable) {
  const bool restores = restores_reals(step);
  const QuantizationNoise* source = step.operands[0]->propagated.noise.get();
  if (restores && source != nullptr && source->quantizer != nullptr && !source->unrounded.empty() &&
      have_same_scale(*source->quantizer, step.node())) {
    return {source->unrounded};
  }
  if (!is_predictable) return {};
  const std::optional<Tensor> steps =
      restores ? std::optional(steps_of_dequantize(step)) : std::nullopt;
  std::uniform_real_distribution<double> within_step(-0.5, 0.5);
  std::vector<std::vector<Value>> samples(step.results.size());
  for (size_t run = 0; run < (step.results[0].is_constant ? 1 : kNoisyRuns); ++run) {
    std::vector<Value> results = evaluator_(step.placed, operands_in(step, run, true));
    if (steps) {
      const Tensor real = first_tensor(results);
      require(real.sizes == steps->sizes, "its shape varies");
      results[0] = combined(real, *steps, [&](double element, double size) {
        return element + size * within_step(random_);
      });
    }
    for (size_t i = 0; i < samples.size(); ++i) samples[i].push_back(std::move(results.at(i)));
  }
  return samples;
}

std::optional<std::string> NoisePredictor::propagate(Step& step) {
  const Node& node = step.node();
  if (!step.results.empty()) step.results[0].propagated.table_dtype = table_dtype_after(step);
  const bool chooses_scale = step.traits.is(Family::ChooseScale);
  const bool rounds = step.traits.is(Family::Quantize) || restores_reals(step);
  // The noise of a fused operator, such as a product with quantized weights, is not modelled.
  const bool is_fused = is_quantizer_op(node) && !rounds && !chooses_scale;
  QuantizationNoise inherited;
  bool is_noisy = rounds || is_fused;
  bool is_predictable = !is_fused;
  for (const TrackedValue* operand : step.operands) {
    const QuantizationNoise* noise = operand->propagated.noise.get();
    is_predictable &= operand->is_known() && (noise == nullptr || !noise->samples.empty());
    if (noise == nullptr) continue;
    is_noisy = true;
    inherited.least_nominal_db = std::min(inherited.least_nominal_db, noise->least_nominal_db);
    const bool adds_bias = OpName(node.op).stem() == "add" && step.operands.back()->is_constant;
    if (!inherited.weight && (operand->is_constant || adds_bias)) inherited.weight = noise->weight;
  }
  if (!is_noisy || step.operands.empty()) return std::nullopt;

  const TrackedValue& source = *step.operands[0];
  if (rounds) {
    inherited.least_nominal_db = std::min(inherited.least_nominal_db, nominal_snr_db(step));
  }
  if (step.traits.is(Family::Quantize) && source.is_known()) {
    inherited.quantizer = &node;
    inherited.unrounded =
        source.propagated.noise ? source.propagated.noise->samples : std::vector{source.value};
  }
  std::vector<std::vector<Value>> samples;
  std::optional<std::string> note;
  try {
    samples = samples_of(step, is_predictable);
  } catch (const Error& error) {
    note = format(
        "The quantization noise of {} cannot be predicted, so the limit after it is {} dB: {}.",
        node.op, kUnknownNoiseDb, error.cause());
  }
  samples.resize(step.results.size());
  for (size_t i = 0; i < samples.size(); ++i) {
    TrackedValue& result = step.results[i];
    QuantizationNoise noise = inherited;
    noise.samples = std::move(samples[i]);
    const Tensor* real = result.tensor();
    const auto* moved = noise.samples.empty() ? nullptr : std::get_if<Tensor>(noise.samples.data());
    if (result.is_constant && restores_reals(step) && real != nullptr && real->rank() > 1 &&
        moved != nullptr && moved->numel() == real->numel()) {
      noise.weight = weight_of(step, *real, *moved);
    }
    result.propagated.noise = std::make_shared<const QuantizationNoise>(std::move(noise));
  }
  return note;
}

double NoisePredictor::inherited_mse(const Step& step) {
  const std::optional<Tensor> result =
      as_tensor(evaluator_(step.placed, operands_in(step, 0, /*moves_weights=*/false)).at(0));
  const Tensor* own = step.results[0].tensor();
  return result && own != nullptr && result->sizes == own->sizes
             ? deviation_between(*own, *result).mse
             : INFINITY;
}

}  // namespace etlens::comparing
