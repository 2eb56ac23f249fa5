// What upstream's lowering makes of a node.
#pragma once

#include <etlens/analysis/join/outline.h>
#include <etlens/graph/graph.h>

namespace etlens {

/// Whether the kernel call could be the node's operator, going by their names.
bool is_kernel_for(const OutlinedInstruction& instruction, const Node& node);

/// Views, checks and allocations, which often leave no instruction.
bool may_emit_nothing(const Node& node);

/// Operators that may be decomposed or replaced after a record's graph was taken, such as a linear
/// that a partitioner kept whole and then did not take. Their kernels can have any name.
bool may_be_rewritten(const Node& node);

/// In any of its forms. Lowering may fold one into the layer before it.
bool is_batch_norm(const Node& node);

/// One of the quantizer's own operators: a quantize, a dequantize, or one on quantized values.
bool is_quantizer_op(const Node& node);

}  // namespace etlens
