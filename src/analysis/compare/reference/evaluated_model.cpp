#include <etlens/analysis/compare/reference/evaluated_model.h>
#include <etlens/compiler/functionalize/functionalize.h>
#include <etlens/core/error.h>

namespace etlens::comparing {

Model functionalized(Model model) {
  in_file(model.file_name, "", [&] {
    compiler::inline_wrappers(model);
    compiler::functionalize(model);
  });
  return model;
}

std::vector<Value> returned_outputs(const ExportedGraph& exported, std::vector<Value> outputs) {
  std::vector<Value> returned;
  for (size_t i = 0; i < std::min(outputs.size(), exported.output_roles.size()); ++i) {
    if (exported.output_roles[i].is_returned()) returned.push_back(std::move(outputs[i]));
  }
  return returned;
}

}  // namespace etlens::comparing
