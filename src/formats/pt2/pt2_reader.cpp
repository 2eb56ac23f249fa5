#include <etlens/core/error.h>
#include <etlens/formats/graph_json/graph_reader.h>
#include <etlens/formats/pt2/pt2_reader.h>
#include <etlens/formats/zip/zip_reader.h>

namespace etlens {

ExportedGraph read_pt2_graph(const File& file) {
  return in_file(file.name, "Save it again with torch.export.save, from torch 2.8 or later", [&] {
    ZipReader archive(file.bytes);
    require(archive.enter_folder_of(kPt2Marker), "it is a zip archive, but not a .pt2");
    for (const auto& entry : archive.entries()) {
      if (entry.first.starts_with("models/") && entry.first.ends_with(".json")) {
        return read_graph_json(archive.read(entry.first).text(), GraphDialect::PyTorch);
      }
    }
    fail("it holds no exported program");
  });
}

}  // namespace etlens
