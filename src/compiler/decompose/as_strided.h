#pragma once

#include <etlens/graph/graph.h>

namespace etlens::compiler {

/// as_strided addresses its source's storage, and we store every tensor in row-major order. Throws
/// for a call that would then read other elements than in PyTorch. Any other node passes.
void require_row_major_source(const Node& node, const Graph& graph);

}  // namespace etlens::compiler
