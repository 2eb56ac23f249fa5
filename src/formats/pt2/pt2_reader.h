#pragma once

#include <etlens/core/file.h>
#include <etlens/graph/model.h>

namespace etlens {

/// The names of the exported programs in a file that torch 2.8 or later wrote. `torch.export.save`
/// writes one, called "model", which comes first; `package_pt2` may write several.
std::vector<std::string> pt2_model_names(const File& file);

/// The graph of one of them.
ExportedGraph read_pt2_graph(const File& file, const std::string& name);

/// The one that `torch.export.load` takes, or else the only one. It has its weights, which are
/// views of the file, and its sample inputs.
Model read_pt2(const File& file);

/// The entry that marks a zip as a .pt2.
constexpr std::string_view kPt2Marker = "archive_format";

}  // namespace etlens
