#pragma once

#include <string>

#include <etlens/graph/graph.h>

namespace etlens {

/// A lowered graph (see compiler/functionalize/functionalize.h) as the JSON of ExecuTorch's edge
/// dialect.
///
/// A body goes on using the values around it by name, which upstream's reader does not allow. So
/// that reads only graphs without control flow.
std::string edge_graph_json(ExportedGraph exported);

}  // namespace etlens
