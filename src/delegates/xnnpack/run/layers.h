// What each kind of layer computes, in ATen operators and those of ops/tuned/quantized.h.
#pragma once

#include <etlens/delegates/xnnpack/run/layer_site.h>

namespace etlens::xnnpack {

// Flags of a global average pooling, and of a resize.
constexpr uint32_t kKeepsDimensions = 0x40;
constexpr uint32_t kAlignCorners = 8;

/// In float32, and before the layer's clamp. Throws for a kind that cannot be run.
Held float_result(const LayerSite& at);

/// A copy, a transpose, a reshape or a slice.
bool only_moves_elements(Kind kind);

/// The result of such a layer, in the dtype of `source`. A transpose takes no node.
Held moved_elements(const LayerSite& at, const Held& source);

// Steps that a layer takes in any dtype.

Held padded(const LayerSite& at, const Held& held, const Argument& filler);
Held concatenated(const LayerSite& at, std::vector<Argument> operands, const Dims& order);
Dims right_matrix_order(const LayerSite& at);
Argument resized_plane(const LayerSite& at);

// The layers that slide a window over an image. Each gives its result channels first.

/// Plain, depthwise or transposed.
Argument convolution(const LayerSite& at);
Argument max_pooling(const LayerSite& at);
Argument average_pooling(const LayerSite& at);

// These take and give images channels last.

Argument integer_max_pooling(const LayerSite& at);

/// Calls a quantized convolution, with its window's settings between `operands` and `settings`.
/// A transposed one needs its filter flipped.
Argument quantized_convolution(const LayerSite& at, std::string_view op,
                               std::vector<Argument> operands,
                               const std::vector<Argument>& settings);

// One step of difference spreads through a deep model, so quantized layers follow XNNPACK's own
// arithmetic. Each of these returns false, and adds nothing, for a layer that is left to float32.

bool import_quantized_product(const LayerSite& at);
bool import_integer_layer(const LayerSite& at);

/// The zero point of an int8 result, and the levels that the layer's clamp leaves it.
Argument level_range(const LayerSite& at);

}  // namespace etlens::xnnpack
