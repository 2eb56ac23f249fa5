#include <etlens/api/models.h>
#include <etlens/core/progress.h>
#include <etlens/core/text.h>
#include <etlens/formats/etrecord/etrecord_reader.h>
#include <etlens/formats/file_kind.h>
#include <etlens/formats/pt2/pt2_reader.h>

namespace etlens {

std::vector<Model> read_models(const File& file) {
  const Phase phase("reading " + file.name);
  std::vector<Model> models;
  if (kind_of(file) == FileKind::Record) {
    const Record record(file);
    for (const Record::MethodEntry& method : record.methods())
      models.push_back(record.model(method));
  } else {
    models.push_back(read_pt2(file));
  }
  for (Model& model : models) model.file_name = file.name;
  return models;
}

}  // namespace etlens
