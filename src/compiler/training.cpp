#include <algorithm>

#include <etlens/compiler/training.h>

namespace etlens::compiler {

void return_trained_parameters(Model& model) {
  using enum PortRole::Kind;
  ExportedGraph& exported = model.exported;
  const auto has_output = [&](PortRole::Kind kind, const std::string& target) {
    return std::ranges::any_of(exported.output_roles, [&](const PortRole& role) {
      return role.kind == kind && role.target == target;
    });
  };
  if (std::ranges::count(exported.output_roles, Gradient, &PortRole::kind) == 0) return;
  for (size_t i = 0; i < exported.input_roles.size(); ++i) {
    const std::string& target = exported.input_roles[i].target;
    if (!has_output(Gradient, target) || has_output(TrainedParameter, target)) continue;
    exported.graph.outputs.push_back(exported.graph.inputs[i]);
    exported.output_roles.push_back({TrainedParameter, target});
  }
}

std::vector<ConstantMethods::value_type> training_metadata(const Model& model) {
  using enum PortRole::Kind;
  std::vector<PortRole> outputs = model.exported.output_roles;
  std::erase_if(outputs, [](const PortRole& role) {
    return !role.is_returned() && role.kind != InputMutation;
  });
  std::vector<Value> names;
  for (const PortRole& role : outputs) {
    if (role.kind == Gradient) names.emplace_back(role.target);
  }
  if (names.empty()) return {};
  const auto first = [&](PortRole::Kind kind) -> Value {
    return int64_t{std::ranges::find(outputs, kind, &PortRole::kind) - outputs.begin()};
  };
  return {{"__et_training_gradients_index_" + model.name, {first(Gradient)}},
          {"__et_training_fqn_" + model.name, names},
          {"__et_training_parameters_index_" + model.name, {first(TrainedParameter)}}};
}

}  // namespace etlens::compiler
