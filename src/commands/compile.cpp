#include <etlens/api/models.h>
#include <etlens/commands/choices.h>
#include <etlens/core/output_group.h>
#include <etlens/core/progress.h>
#include <etlens/delegates/registry.h>
#include <etlens/formats/etrecord/etrecord_writer.h>
#include <etlens/formats/pte/pte_writer.h>
#include <etlens/views/graph_view.h>
#include <etlens/views/plain_text.h>

namespace etlens::commands {
namespace {

// A `name` is given to a lone model, and picks among several.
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

std::vector<Model> models_of(const CompileRequest& request) {
  if (request.files.empty()) throw Error("there is no model to compile", "Give a .pt2");
  std::vector<Model> models;
  for (const auto& [name, source] : request.files) {
    const InputFiles files(std::vector{source}, {FileKind::Export, FileKind::Record});
    for (const std::string& path : {request.output, request.record, request.weights}) {
      files.require_no_input_at(path);
    }
    for (Model& model : models_to_compile(files, name.empty() ? request.method : name)) {
      models.push_back(std::move(model));
    }
  }
  return models;
}

void write_compiled(const compiler::Compiled& compiled, const CompileRequest& request) {
  const Phase phase("writing " + request.output);
  OutputGroup outputs;
  if (!request.record.empty())
    write_etrecord(compiled.lowered, compiled.debug_maps, request.record);
  write_pte(compiled.program, request.output, request.weights);
  outputs.commit();
}

}  // namespace

Compilation compile(const CompileRequest& request) {
  const std::string& record = request.record;
  const std::string& weights = request.weights;
  if (request.output.empty() && !(record.empty() && weights.empty())) {
    throw Error("--record and --weights are written only with a program", "Give --output too");
  }
  require((record.empty() || (record != request.output && record != weights)) &&
              (weights.empty() || weights != request.output),
          "two outputs have the same name");
  if (!request.dump_after.empty()) index_of_choice(request.dump_after, compiler::pass_names());

  Compilation result;
  const auto keep_dump = [&](std::string_view pass, const Model& model) {
    if (pass != request.dump_after) return;
    result.dump +=
        format("{}, after {}\n{}\n", printable(model.name), pass, graph_text(model.exported, {}));
  };
  compiler::CompileOptions options{.optimize = request.optimize,
                                   .shares_state = !request.separate_state,
                                   .keeps_guards = !request.no_guards};
  if (request.target == "xnnpack")
    options.target = format_of("XnnpackBackend").target(kNewestRelease);
  if (!request.dump_after.empty()) options.after_pass = keep_dump;
  result.compiled = compiler::compile(models_of(request), options);
  const std::vector<Finding> faults = etlens::verify(result.compiled.program, nullptr).problems;
  check_invariant(faults.empty(), "the compiled program is faulty, which -O0 may avoid: {}",
                  faults.empty() ? "" : faults[0].problem.message);
  if (!request.output.empty()) write_compiled(result.compiled, request);
  return result;
}

}  // namespace etlens::commands
