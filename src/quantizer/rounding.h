// Rounds a layer's weight.
#pragma once

#include <etlens/quantizer/input_moments.h>

namespace etlens::quantizer {

struct RoundedWeight {
  Tensor levels;  // With the sizes of `Layer::matrix`: int8, or float16.
  Tensor scales;  // float32, with a row for each of those rows. Empty for float16.
  std::vector<double> bias;
  double noise_ratio = 0;  // Of the weight itself.

  /// The float32 matrix that it stands for.
  Tensor dequantized(Workspace& workspace) const;
};

/// With `inputs`, each column makes up for the errors of those that were rounded before it (GPTQ),
/// and the bias for the mean error that is left. Otherwise, or if the layer shares its levels, each
/// weight goes to the nearest level.
RoundedWeight round_weight(const Layer& layer, Scheme scheme, const InputStatistics* inputs,
                           Workspace& workspace);

}  // namespace etlens::quantizer
