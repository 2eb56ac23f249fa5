// What the outputs lose if one layer alone is quantized. Such losses add up, roughly.
#pragma once

#include <etlens/quantizer/calibrated_model.h>

namespace etlens::quantizer {

struct Loss {
  double noise_ratio = 0;
  double kl = 0;
};

struct LayerLosses {
  /// For each layer, by scheme. Empty for one that no sample reached.
  std::vector<std::map<Scheme, Loss>> of;
  /// Whether each is the error in the layer's own result or weight, and not that in the outputs.
  bool are_local = false;
};

/// Following a layer's error to the outputs takes about half a run of the model. That is done only
/// if that takes less than `most_work` for all layers, and on as many samples as `total_work`
/// allows.
struct Effort {
  double most_work = 0;
  double total_work = 0;
};

/// The error in each weight itself, which takes no run of the model.
LayerLosses losses_in_weights(CalibratedModel& model, const Plan& plan);

/// `schemes` has those to measure for each layer.
LayerLosses measure_losses(CalibratedModel& model, std::span<const std::vector<Scheme>> schemes,
                           std::span<const SampleCall> samples, const Effort& effort);

}  // namespace etlens::quantizer
