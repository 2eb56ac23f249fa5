// Files in memory, and the things that make them: the compiler and the bundler.
#include <etlens/analysis/memory/verify.h>
#include <etlens/api/input_files.h>
#include <etlens/api/load.h>
#include <etlens/api/models.h>
#include <etlens/compiler/compile.h>
#include <etlens/core/output_group.h>
#include <etlens/formats/bpte/bpte_reader.h>
#include <etlens/formats/bpte/bpte_writer.h>
#include <etlens/formats/etrecord/etrecord_writer.h>
#include <etlens/formats/pte/pte_writer.h>
#include <etlens/runtime/test_cases.h>

#include "values.h"

namespace etlens::python {
namespace {

using namespace nb::literals;

compiler::Compiled compile_files(const std::vector<std::pair<std::string, FileSource>>& sources,
                                 bool optimize, bool separate_state, bool guards) {
  std::vector<Model> models;
  for (const auto& [name, source] : sources) {
    const InputFiles files(std::vector{source}, {FileKind::Export, FileKind::Record});
    for (Model& model : models_to_compile(files, name)) models.push_back(std::move(model));
  }
  compiler::Compiled compiled = compiler::compile(
      std::move(models),
      {.optimize = optimize, .shares_state = !separate_state, .keeps_guards = guards});
  require_sound_compilation(compiled.program);
  return compiled;
}

void write_bundle(const std::vector<FileSource>& sources, const nb::list& cases,
                  const std::string& path) {
  const InputFiles files(
      sources, {FileKind::Program, FileKind::Bundle, FileKind::Weights, FileKind::Record});
  const File file = files.program_file();
  Module module(load_program(file), with_built_in_backends({}), files.weights());
  std::vector<MethodTestCase> all;
  for (const nb::handle item : cases) {
    const Method& method = module.program().method(nb::cast<std::string>(item[0]));
    all.push_back(
        {&method, conformed(TestCase{values_from(item[1]), values_from(item[2])}, method)});
  }
  const nb::gil_scoped_release unlocked;
  write_bpte({file, suites_of(std::move(all), module)}, path);
}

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

  nb::class_<compiler::Compiled>(module, "Compiled")
      .def(
          "program",
          [](const compiler::Compiled& compiled) {
            return File{"model.pte", pte_bytes(compiled.program)};
          },
          WithoutGil())
      .def(
          "write_record",
          [](const compiler::Compiled& compiled, const std::string& path) {
            write_etrecord(compiled.lowered, compiled.debug_maps, path);
          },
          "path"_a, WithoutGil());

  module.def("compile", &compile_files, "sources"_a, "optimize"_a, "separate_state"_a, "guards"_a,
             WithoutGil());
  module.def("save_together", &save_together, "files"_a, WithoutGil());
  module.def("write_bundle", &write_bundle, "sources"_a, "cases"_a, "path"_a);
  module.def("test_cases_in", &test_cases_in, "bundle"_a);
}

}  // namespace etlens::python
