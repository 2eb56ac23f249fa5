#include <etlens/core/error.h>
#include <etlens/formats/pt2/tensor_subclasses.h>

namespace etlens {

void lift_inner_tensors(ExportedGraph& exported) {
  Graph& graph = exported.graph;
  const auto reads_inner_tensor = [](const Node& node) {
    return node.op == "export.access_subclass_inner_tensor.default";
  };
  if (std::ranges::none_of(graph.nodes, reads_inner_tensor)) return;

  NameMap<PortRole> roles;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    if (const auto* input = graph.inputs[i].get_if<ValueName>())
      roles[input->name] = exported.input_roles[i];
  }
  NameSet wrappers;
  NameSet used;
  Argument::List inputs;
  std::vector<PortRole> input_roles;
  for (const std::string_view name : value_names(graph.outputs)) used.insert(name);
  for (const Node& node : graph.nodes) {
    if (!reads_inner_tensor(node)) {
      for (const std::string_view name : names_read_by(node)) used.insert(name);
      continue;
    }
    const std::vector<std::string_view> wrapper = operand_names(node);
    const std::vector<std::string_view> inner = value_names(node.outputs);
    const auto* attribute =
        node.inputs.empty() ? nullptr : node.inputs.back().argument.get_if<std::string>();
    require(wrapper.size() == 1 && inner.size() == 1 && attribute != nullptr,
            "damaged: {} does not name a tensor and its attribute", node.name);
    const auto outer = roles.find(wrapper[0]);
    if (outer == roles.end() || outer->second.target.empty()) {
      throw Error(format("{} is a tensor subclass, but no weight", wrapper[0]),
                  "Pass plain tensors as inputs");
    }
    input_roles.push_back({outer->second.kind, format("{}.{}", outer->second.target, *attribute)});
    inputs.push_back({ValueName{std::string(inner[0])}});
    roles[std::string(inner[0])] = input_roles.back();
    wrappers.insert(wrapper[0]);
  }
  std::erase_if(graph.nodes, reads_inner_tensor);

  inputs.insert(inputs.end(), graph.inputs.begin(), graph.inputs.end());
  input_roles.insert(input_roles.end(), exported.input_roles.begin(), exported.input_roles.end());
  graph.inputs.clear();
  exported.input_roles.clear();
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto* input = inputs[i].get_if<ValueName>();
    if (input != nullptr && wrappers.contains(input->name) && !used.contains(input->name)) continue;
    graph.inputs.push_back(std::move(inputs[i]));
    exported.input_roles.push_back(std::move(input_roles[i]));
  }
}

}  // namespace etlens
