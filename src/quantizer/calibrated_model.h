// A draft with all that is needed to quantize it by any plan.
#pragma once

#include <etlens/quantizer/calibration.h>
#include <etlens/quantizer/rounding.h>

namespace etlens::quantizer {

class CalibratedModel {
 public:
  /// `schemes` has those that each layer may get. `draft` must outlive it, unchanged.
  CalibratedModel(const compiler::Draft& draft, const QuantizationRules& rules,
                  std::vector<Layer> layers, std::span<const std::vector<Scheme>> schemes,
                  std::span<const SampleCall> samples, Evaluator& evaluator);

  const compiler::Draft& draft() const { return draft_; }
  const QuantizationRules& rules() const { return rules_; }
  FloatModel& float_model() { return float_model_; }
  Workspace& workspace() { return workspace_; }

  /// One for which the samples gave no usable ranges has lost the scheme `Int8`.
  const std::vector<Layer>& layers() const { return layers_; }

  /// Rounds each layer for each of its schemes, and frees the covariances. Call it once.
  void round_weights(std::span<const std::vector<Scheme>> schemes);

  const RoundedWeight& weight(size_t layer, Scheme scheme) const;

  struct IntegerPart {
    std::vector<IntegerCall> calls;
    Ranges ranges;
  };
  IntegerPart integer_part(const Plan& plan) const;

 private:
  const compiler::Draft& draft_;
  const QuantizationRules& rules_;
  std::vector<Layer> layers_;
  FloatModel float_model_;
  Workspace& workspace_;
  Calibration calibration_;
  std::map<std::pair<size_t, Scheme>, RoundedWeight> weights_;
};

}  // namespace etlens::quantizer
