// Runs the float model on the samples, and keeps what rounding needs to know of them.
#pragma once

#include <etlens/quantizer/input_moments.h>
#include <etlens/quantizer/integer_calls.h>

namespace etlens::quantizer {

struct Calibration {
  /// For each layer. Null if its inputs were not seen.
  std::vector<std::shared_ptr<const InputStatistics>> inputs;
  /// Of the values that could be int8, unless they were never computed or not always finite.
  Histograms histograms;
};

/// `schemes` has those that each layer may get.
Calibration calibrate(const ir::Module& module, const QuantizationRules& rules,
                      std::span<const Layer> layers, std::span<const std::vector<Scheme>> schemes,
                      std::span<const SampleCall> samples, FloatModel& model, Workspace& workspace);

}  // namespace etlens::quantizer
