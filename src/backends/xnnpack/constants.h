// A blob's weights, as the real numbers that they stand for.
#pragma once

#include <etlens/formats/xnnpack/blob.h>

namespace etlens::xnnpack {

/// In float32 and in the blob's own layout. One that is stored so stays a view of its file.
Tensor real_constant(const BlobValue& value, const NamedData& named_data);

/// A layer's filter, in the layout that PyTorch's operator takes.
Tensor torch_filter(const Blob& blob, const Layer& layer, const NamedData& named_data);

/// Of a convolution.
int64_t group_count(const Blob& blob, const Layer& layer);

}  // namespace etlens::xnnpack
