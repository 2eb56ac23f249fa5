#include <etlens/analysis/inspect/shown_program.h>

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

}  // namespace

ShownProgram shown_program(const Program& program, const Record* record, std::string_view method,
                           std::optional<size_t> instruction) {
  std::vector<ShownMethod> methods;
  for (const Method* each : chosen_methods(program, method, instruction)) {
    ShownMethod& shown =
        methods.emplace_back(ShownMethod{each, attribute_method(program, *each, record)});
    for (size_t index = 0; index < each->instructions.size(); ++index) {
      if (instruction.value_or(index) != index) continue;
      ShownCall call{payload_at(*each, index)};
      if (call.payload)
        call.linked =
            link_layers(*call.payload, shown.attribution.graph.get(), static_cast<int32_t>(index));
      if (call.payload || call.problem) shown.calls.emplace(index, std::move(call));
    }
  }
  return {std::move(methods), instruction, record != nullptr};
}

}  // namespace etlens
