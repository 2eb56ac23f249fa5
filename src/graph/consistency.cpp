#include <etlens/core/error.h>
#include <etlens/graph/consistency.h>

namespace etlens {
namespace {

// A body's names hide those around it, and are forgotten after it.
void require_definitions(const Graph& graph, std::vector<const NameSet*>& scopes) {
  NameSet defined;
  scopes.push_back(&defined);
  const auto require_defined = [&](const std::vector<std::string_view>& names) {
    for (const std::string_view name : names) {
      require(
          std::ranges::any_of(scopes, [&](const NameSet* each) { return each->contains(name); }),
          "it uses {}, which nothing gives", name);
    }
  };
  for (const std::string_view name : value_names(graph.inputs)) defined.insert(name);
  for (const Node& node : graph.nodes) {
    require_defined(operand_names(node));
    for (const Graph* body : node.bodies()) require_definitions(*body, scopes);
    for (const std::string_view name : value_names(node.outputs)) defined.insert(name);
  }
  require_defined(value_names(graph.outputs));
  scopes.pop_back();
}

void require_fitting_roles(const Model& model) {
  using enum PortRole::Kind;
  const ExportedGraph& exported = model.exported;
  const Graph& graph = exported.graph;
  require(exported.input_roles.size() == graph.inputs.size() &&
              exported.output_roles.size() == graph.outputs.size(),
          "its signature does not list each input and output");
  NameSet weights;
  NameSet inputs;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const PortRole& role = exported.input_roles[i];
    const auto* value = graph.inputs[i].get_if<ValueName>();
    require(value == nullptr || inputs.insert(value->name), "two inputs have the same name");
    if (role.kind == User || role.kind == Other) continue;
    const auto weight = model.weights.find(role.target);
    require(value != nullptr && weight != model.weights.end() && weight->second.has_data(),
            "the weight {} has no data", role.target);
    weights.insert(role.target);
  }
  for (const PortRole& role : exported.output_roles) {
    const bool is_of_weight = role.kind == BufferMutation || role.kind == TrainedParameter;
    require(is_of_weight ? weights.contains(role.target)
                         : role.kind != InputMutation || inputs.contains(role.target),
            "an output updates {}, which is no input", role.target);
  }
}

}  // namespace

void require_consistent(const Model& model) {
  in_file("", "Export it again", [&] {
    std::vector<const NameSet*> scopes;
    require_fitting_roles(model);
    require_definitions(model.exported.graph, scopes);
  });
}

}  // namespace etlens
