// Packed weights. A matrix of [depth, columns] becomes [panels, rows, kPanelWidth], in the dtype of
// its weights: a float one, int8, or uint8 for int4. A quantized panel holds its scales too.
#pragma once

#include <span>

#include <etlens/core/tensor.h>
#include <etlens/ops/workspace.h>

namespace etlens::tuned {

Dims packed_matrix_sizes(DType dtype, int64_t depth, int64_t columns);

/// Of one panel.
int64_t panel_bytes(DType dtype, int64_t depth);

/// Throws unless panels can have the tensor's dtype.
void require_panel_dtype(const Tensor& packed);

/// A packed tensor's bytes, in row-major order.
const std::byte* staged_panels(Workspace& workspace, const Tensor& packed);

/// Packs int8 weights, which have a scale for each output. They are [outputs, inputs], or else
/// [outputs, height, width, inputs], which gives a matrix for each group. The inputs of each tap
/// are padded to whole quads.
Tensor pack_int8(const Tensor& levels, std::span<const float> scales, int64_t groups = 1);

/// Packs [outputs, depth] int4 weights. Each is stored plus 8, two to a byte, with the first in the
/// low half. `group_scales` is null, or [outputs, groups] in bfloat16 for groups of whole blocks.
Tensor pack_int4(const Tensor& nibbles, int64_t depth, std::span<const float> scales,
                 const Tensor* group_scales);

/// Writes a panel of narrow weights as floats. `to` needs room for whole blocks of rows.
void widen_panel(DType dtype, const std::byte* panel, int64_t depth, float* to);

}  // namespace etlens::tuned
