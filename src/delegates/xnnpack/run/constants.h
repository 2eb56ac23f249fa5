// A blob's weights, as the real numbers that they stand for.
#pragma once

#include <etlens/delegates/xnnpack/blob.h>

namespace etlens::xnnpack {

/// In float32 and in the blob's own layout. One that is stored so stays a view of its file.
Tensor real_constant(const BlobValue& value, const NamedData& named_data);

/// The same, but without its scales: the integers that it stores, less the zero point.
Tensor levels_of(BlobValue value, const NamedData& named_data);

/// One for each channel, or just one.
std::vector<double> scales_of(const BlobValue& value, const NamedData& named_data);

/// A layer's filter, given in the blob's layout, in the one that PyTorch's operator takes.
Tensor torch_filter(const Tensor& filter, const Blob& blob, const Layer& layer);

/// Whether a linear layer has float activations and a filter that is quantized by channel. XNNPACK
/// adds the bias of such a layer before it multiplies by the channels' scales.
bool scales_its_bias(const Blob& blob, const Layer& layer);

/// The bias that such a layer has in effect.
Tensor scaled_bias(const Blob& blob, const Layer& layer, const NamedData& named_data);

/// Of a convolution.
int64_t group_count(const Blob& blob, const Layer& layer);

}  // namespace etlens::xnnpack
