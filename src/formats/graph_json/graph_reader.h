// The JSON in which torch.export and ExecuTorch save a graph.
#pragma once

#include <string_view>

#include <etlens/formats/graph_json/numbering.h>
#include <etlens/formats/json.h>
#include <etlens/graph/graph.h>

namespace etlens {

ExportedGraph read_graph_json(std::string_view text, GraphDialect dialect);

TensorType read_tensor_type(const Json& meta, GraphDialect dialect);

}  // namespace etlens
