// The elementwise operators after a matrix product or a convolution that its kernel can do itself:
// in this order, a bias, a residual and an activation.
#pragma once

#include <cmath>
#include <optional>
#include <unordered_set>

#include <etlens/ir/function.h>
#include <etlens/ops/tuned/fused.h>

namespace etlens::ir {

struct Epilogue {
  std::optional<Tensor> bias;
  std::optional<Id> residual;  // It can be reshaped to the sizes of the layer's result.
  Activation activation = Activation::None;
  double min = -INFINITY;
  double max = INFINITY;
};

/// Removes those operators, so that the caller must replace the layer by one that does their work.
/// `takes_bias` is for a matrix product that has none yet. `computed` has the values that exist by
/// the time that the layer runs.
Epilogue absorb_epilogue(Function& function, Op& layer, bool takes_bias,
                         const std::unordered_set<Id>& computed);

}  // namespace etlens::ir
