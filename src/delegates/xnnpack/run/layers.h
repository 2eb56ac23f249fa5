// What each kind of layer computes, in ATen operators.
#pragma once

#include <etlens/delegates/xnnpack/run/layer_site.h>

namespace etlens::xnnpack {

/// In float32, and before the layer's clamp. Throws for a kind that cannot be run.
Held float_result(const LayerSite& at);

/// The result of a transposing layer, which takes no node.
Held transposition(const LayerSite& at, const Held& source);

}  // namespace etlens::xnnpack
