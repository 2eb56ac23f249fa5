// What each kind of layer computes, in ATen operators.
#pragma once

#include <etlens/delegates/xnnpack/run/layer_site.h>

namespace etlens::xnnpack {

/// In float32, and before the layer's clamp. Throws for a kind that cannot be run.
Held float_result(const LayerSite& at);

/// A copy, a transpose, a reshape or a slice.
bool only_moves_elements(Kind kind);

/// The result of such a layer, in the dtype of `source`. A transpose takes no node.
Held moved_elements(const LayerSite& at, const Held& source);

// The layers that slide a window over an image. Each gives its result channels first.

/// Plain, depthwise or transposed.
Argument convolution(const LayerSite& at);
Argument max_pooling(const LayerSite& at);
Argument average_pooling(const LayerSite& at);

// One step of difference spreads through a deep model. So the layers that most int8 models are
// made of follow XNNPACK's own arithmetic, whose integers floats can hold.

bool is_integer_sum(const LayerSite& at);

/// In levels of the layer's result.
Held integer_sum(const LayerSite& at);

/// The sums of an integer product, in levels of the layer's result, but not yet rounded.
Held requantized(const LayerSite& at, const Held& sums);

}  // namespace etlens::xnnpack
