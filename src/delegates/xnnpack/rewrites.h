// What XNNPACK does to a blob's graph when it loads it, as far as the blob tells.
#pragma once

#include <etlens/delegates/xnnpack/blob.h>

namespace etlens::xnnpack {

/// Whether it is a 1x1 convolution that XNNPACK replaces with a fully connected layer. An input
/// that is quantized at run time then gets a range for each pixel, whatever the blob says, so no
/// other kind of convolution may read that value.
bool becomes_fully_connected(const Layer& layer);

/// For each value, the layers that read it, each once. A call's output also has the caller as a
/// reader, numbered as if it were one more layer.
std::vector<std::vector<size_t>> readers_of_values(const Blob& blob);

/// For each layer, the one that takes over its work, if any. Such a layer has neither an event nor
/// a result of its own.
std::vector<std::optional<size_t>> merged_layers(const Blob& blob);

}  // namespace etlens::xnnpack
