// One step of difference spreads through a deep model. So the layers that most int8 models are
// made of follow XNNPACK's own arithmetic, whose integers floats can hold.
#pragma once

#include <etlens/delegates/xnnpack/run/layer_site.h>

namespace etlens::xnnpack {

bool is_integer_sum(const LayerSite& at);

/// In levels of the layer's result.
Held integer_sum(const LayerSite& at);

/// The sums of an integer product, in levels of the layer's result, but not yet rounded.
Held requantized(const LayerSite& at, const Held& sums);

}  // namespace etlens::xnnpack
