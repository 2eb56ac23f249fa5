#pragma once

#include <etlens/delegates/xnnpack/compile/select_node.h>

namespace etlens::xnnpack {

/// Gives the node its filter, and the calls around `op` that it can compute too: a padding or a
/// dequantization before it, and a clamp or a quantization after it.
void fuse_neighbours(const ir::Function& function, const ir::Op& op, SelectedNode& node);

}  // namespace etlens::xnnpack
