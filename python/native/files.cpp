// Files in memory.
#include <etlens/core/output_group.h>
#include <etlens/formats/bpte/bpte.h>
#include <etlens/formats/file_kind.h>

#include "values.h"

namespace etlens::python {
namespace {

using namespace nb::literals;

void save_together(const std::vector<std::pair<File, std::string>>& files) {
  OutputGroup outputs;
  for (const auto& [file, path] : files) write_file(path, file.bytes.text());
  outputs.commit();
}

nb::list test_cases_in(const File& file) {
  nb::list cases;
  for (const TestSuite& suite : read_bpte(file).suites) {
    for (const TestCase& each : suite.cases) {
      cases.append(nb::make_tuple(suite.method, objects_from(each.inputs),
                                  objects_from(each.expected_outputs)));
    }
  }
  return cases;
}

}  // namespace

void bind_files(nb::module_& module) {
  nb::class_<File>(module, "File", "A file's bytes, and the name by which errors call it.")
      .def(
          "__init__",
          [](File* file, std::string name, const nb::bytes& content) {
            new (file) File{std::move(name), Bytes::copy_of(content.data(), content.size())};
          },
          "name"_a, "content"_a)
      .def_static("open", &open_file, "path"_a, WithoutGil())
      .def_rw("name", &File::name)
      .def_prop_ro("kind", [](const File& file) { return std::string(format_name(kind_of(file))); })
      .def("content",
           [](const File& file) { return nb::bytes(file.bytes.data(), file.bytes.size()); })
      .def(
          "save",
          [](const File& file, const std::string& path) { write_file(path, file.bytes.text()); },
          "path"_a, WithoutGil());

  module.def("save_together", &save_together, "files"_a, WithoutGil());
  module.def("test_cases_in", &test_cases_in, "bundle"_a);
}

}  // namespace etlens::python
