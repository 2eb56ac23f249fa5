#include <etlens/core/progress.h>
#include <etlens/quantizer/calibrated_model.h>

namespace etlens::quantizer {
namespace {

std::pair<size_t, Scheme> weight_key(size_t layer, Scheme scheme) {
  return {layer, scheme == Scheme::Int8Dynamic ? Scheme::Int8 : scheme};
}

}  // namespace

CalibratedModel::CalibratedModel(const compiler::Draft& draft, const QuantizationRules& rules,
                                 std::vector<Layer> layers,
                                 std::span<const std::vector<Scheme>> schemes,
                                 std::span<const SampleCall> samples, Evaluator& evaluator)
    : draft_(draft),
      rules_(rules),
      layers_(std::move(layers)),
      float_model_(draft, evaluator),
      workspace_(evaluator.workspace()),
      calibration_(
          calibrate(draft.module, rules, layers_, schemes, samples, float_model_, workspace_)) {
  for (Layer& layer : layers_) {
    if (!layer.is_product() || !layer.schemes.contains(Scheme::Int8)) continue;
    const Place call = layer.calls[0];
    const IntegerForm form =
        rules.integer_form(draft.module.methods[call.method], call_at(draft.module, call)).value();
    const auto has_range = [&](ir::Id id) {
      return calibration_.histograms.contains({call.method, id});
    };
    if (!has_range(form.inputs[0]) || !has_range(form.result)) layer.schemes.erase(Scheme::Int8);
  }
}

void CalibratedModel::round_weights(std::span<const std::vector<Scheme>> schemes) {
  Phase phase("rounding weights", schemes.size());
  for (size_t i = 0; i < schemes.size(); ++i, phase.advance()) {
    const std::shared_ptr<const InputStatistics> inputs = std::move(calibration_.inputs[i]);
    for (const Scheme scheme : schemes[i]) {
      if (scheme == Scheme::Float || weights_.contains(weight_key(i, scheme))) continue;
      weights_[weight_key(i, scheme)] = round_weight(layers_[i], scheme, inputs.get(), workspace_);
    }
  }
}

const RoundedWeight& CalibratedModel::weight(size_t layer, Scheme scheme) const {
  return weights_.at(weight_key(layer, scheme));
}

CalibratedModel::IntegerPart CalibratedModel::integer_part(const Plan& plan) const {
  const Histograms& histograms = calibration_.histograms;
  std::vector<IntegerCall> calls =
      find_integer_calls(draft_.module, rules_, layers_, plan,
                         [&](Place value) { return histograms.contains(value); });
  Ranges ranges = choose_ranges(calls, histograms);
  return {std::move(calls), std::move(ranges)};
}

}  // namespace etlens::quantizer
