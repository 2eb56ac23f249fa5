// Predicts how far each value of a quantized model lies from the float model's, from the model's
// own scales.
//
// The graph is run a few more times as a float model that it may have been made from: activations
// are not rounded, and each weight is moved at random by up to half its step. So the prediction
// includes whatever the later layers make of an error.
#pragma once

#include <random>

#include <etlens/analysis/compare/values/tracked_value.h>

namespace etlens::comparing {

/// The signal-to-noise ratio of a well fitted range of that operator's width, up to 8 bits.
double nominal_snr_db(const Step& step);

struct QuantizedWeight {
  std::string name;
  double snr_db = 0;  // Of its typical element, whatever its outliers.
  double nominal_db = 0;
};

struct QuantizationNoise {
  std::vector<Value> samples;  // The value in each of the noisy runs. Empty if that is unknown.
  double least_nominal_db = kInfinity;    // Of all the quantizers that the value depends on.
  std::optional<QuantizedWeight> weight;  // That a constant follows from, or a layer applied.

  // Of a quantize's result: the node, and the samples of its operand.
  const Node* quantizer = nullptr;
  std::vector<Value> unrounded;
};

struct NoiseLevel {
  double mse = 0;
  /// In effect, how many elements carry the noise. With few, the real error may be far from `mse`.
  double spread = kInfinity;
  bool is_unknown = false;
};

/// Zero for a value that no quantization has touched.
NoiseLevel noise_level_of(const TrackedValue& tracked);

/// Of the difference between two models' values.
NoiseLevel operator+(const NoiseLevel& a, const NoiseLevel& b);

class NoisePredictor {
 public:
  explicit NoisePredictor(const OperatorTable& operators) : evaluator_(Kernels::Tuned, operators) {}

  /// Sets the noise of each of the step's results. Returns a note if that fails.
  std::optional<std::string> propagate(Step& step);

  /// The part of the first result's noise that does not come from the step's own weights. That
  /// noise must be known.
  double inherited_mse(const Step& step);

 private:
  std::vector<Value> operands_in(const Step& step, size_t run, bool moves_weights);
  std::vector<std::vector<Value>> samples_of(const Step& step, bool is_predictable);
  Tensor steps_of_dequantize(const Step& step);

  Evaluator evaluator_;
  std::minstd_rand random_;
};

}  // namespace etlens::comparing
