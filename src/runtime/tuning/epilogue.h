// The elementwise operators after a matrix product or a convolution that its kernel can do itself:
// in this order, a batch norm, a bias, a residual and an activation.
#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include <etlens/ops/tuned/fused.h>
#include <etlens/runtime/tuning/draft.h>

namespace etlens::tuning {

/// y = x * scale + shift, for each channel.
struct ChannelAffine {
  std::vector<double> scale;
  std::vector<double> shift;
};

struct Epilogue {
  std::optional<ChannelAffine> batch_norm;
  std::optional<Tensor> bias;
  std::optional<ValueId> residual;  // With as many elements as the layer's result.
  Activation activation = Activation::None;
  double min = -INFINITY;
  double max = INFINITY;
};

/// Removes those operators, so that the layer's result must then be theirs.
/// `takes_bias` is for a matrix product that has none yet.
Epilogue absorb_epilogue(Draft& draft, Task& layer, bool is_convolution, bool takes_bias);

}  // namespace etlens::tuning
