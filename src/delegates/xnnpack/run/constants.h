// A blob's weights, as they are stored and as the real numbers that they stand for.
#pragma once

#include <etlens/delegates/xnnpack/blob.h>

namespace etlens::xnnpack {

/// In float32 and in the blob's own layout. One that is stored so stays a view of its file.
Tensor real_constant(const BlobValue& value, const NamedData& named_data);

/// Without its scales, and with one int8 for each element of a 4-bit weight.
Tensor stored_constant(const BlobValue& value, const NamedData& named_data);

bool has_four_bits(const BlobValue& value);

/// A 4-bit matrix as it lies: two to a byte, the first in the low half, each with 8 added. A row
/// takes whole bytes.
Tensor nibbles_of(const BlobValue& value, const NamedData& named_data);

/// Of a matrix that is quantized in groups: [rows, groups], in bfloat16.
Tensor group_scales_of(const BlobValue& value, const NamedData& named_data);

/// One for each channel, or just one.
std::vector<double> scales_of(const BlobValue& value, const NamedData& named_data);

/// A layer's filter, given in the blob's layout, in the one that PyTorch's operator takes.
Tensor torch_filter(const Tensor& filter, const Blob& blob, const Layer& layer);

/// The permutation that does the same, unless the layer is a transposed convolution.
Dims torch_filter_order(const Layer& layer);

/// Whether a linear layer has float activations and a filter that is quantized by channel. XNNPACK
/// adds the bias of such a layer before it multiplies by the channels' scales.
bool scales_its_bias(const Blob& blob, const Layer& layer);

/// The bias that such a layer has in effect.
Tensor scaled_bias(const Blob& blob, const Layer& layer, const NamedData& named_data);

/// Of a convolution.
int64_t group_count(const Blob& blob, const Layer& layer);

}  // namespace etlens::xnnpack
