#include <etlens/analysis/inspect/shown_methods.h>
#include <etlens/delegates/registry.h>

namespace etlens {
namespace {

std::vector<const Method*> chosen_methods(const Program& program, std::string_view name,
                                          std::optional<size_t> instruction) {
  std::vector<const Method*> methods;
  if (!name.empty()) {
    methods.push_back(&program.method(name));
  } else if (instruction && program.methods.size() != 1) {
    methods.push_back(&program.method("forward"));
  } else {
    for (const Method& method : program.methods) methods.push_back(&method);
  }
  if (instruction && *instruction >= methods[0]->instructions.size()) {
    throw Error(format("{} has {}, so there is no instruction {}", methods[0]->name,
                       counted(methods[0]->instructions.size(), "instruction"), *instruction),
                "They count from 0", program.file_name);
  }
  return methods;
}

void open_calls(ShownMethod& shown, std::optional<size_t> instruction) {
  std::optional<LayerLinker> linker;
  for (size_t index = 0; index < shown.method->instructions.size(); ++index) {
    if (instruction.value_or(index) != index) continue;
    auto [payload, problem] = payload_at(*shown.method, index);
    if (problem) shown.calls[index].problem = problem->what();
    if (!payload) continue;
    if (!linker && shown.attribution.graph) linker.emplace(*shown.attribution.graph);
    ShownCall& call = shown.calls[index];
    if (linker) call.linked = linker->link(*payload);
    call.linked.resize(payload->layers.size());
    call.payload = std::move(payload);
  }
}

}  // namespace

std::vector<ShownMethod> methods_to_show(const Program& program, const Record* record,
                                         std::string_view method,
                                         std::optional<size_t> instruction) {
  std::vector<ShownMethod> shown;
  for (const Method* each : chosen_methods(program, method, instruction)) {
    shown.push_back({each, attribute_method(program, *each, record)});
    open_calls(shown.back(), instruction);
  }
  return shown;
}

}  // namespace etlens
