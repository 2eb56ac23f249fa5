// The layers that slide a window over an image. Each gives its result channels first.
#pragma once

#include <etlens/delegates/xnnpack/run/layer_site.h>

namespace etlens::xnnpack {

/// Plain, depthwise or transposed.
Argument convolution(const LayerSite& at);
Argument max_pooling(const LayerSite& at);
Argument average_pooling(const LayerSite& at);

}  // namespace etlens::xnnpack
