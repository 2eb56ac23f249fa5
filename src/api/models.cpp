#include <etlens/api/models.h>
#include <etlens/core/progress.h>
#include <etlens/core/suggestion.h>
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

std::vector<Model> models_to_compile(const InputFiles& files, const std::string& name) {
  const File* file = files.find(FileKind::Export);
  if (file == nullptr) file = files.find(FileKind::Record);
  if (file == nullptr) files.fail_for_lack_of(FileKind::Export);
  std::vector<Model> found = read_models(*file);
  if (!name.empty() && found.size() == 1) found[0].name = name;
  const std::vector<std::string> names = names_in(found);
  std::erase_if(found, [&](const Model& model) { return !name.empty() && model.name != name; });
  if (found.empty()) throw no_such_method(name, names, file->name);
  return found;
}

}  // namespace etlens
