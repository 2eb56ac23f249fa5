#pragma once

#include <etlens/core/file.h>
#include <etlens/graph/model.h>

namespace etlens {

/// The graph in a file that `torch.export.save` wrote (torch 2.8 and later).
ExportedGraph read_pt2_graph(const File& file);

/// The graph with its weights, which are views of the file, and its sample inputs.
Model read_pt2(const File& file);

/// The entry that marks a zip as a .pt2.
constexpr std::string_view kPt2Marker = "archive_format";

}  // namespace etlens
