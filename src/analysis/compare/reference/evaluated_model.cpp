#include <etlens/analysis/compare/reference/evaluated_model.h>
#include <etlens/compiler/functionalize/functionalize.h>
#include <etlens/core/error.h>

namespace etlens::comparing {

Model functionalized(Model model, const OperatorTable& operators) {
  in_file(model.file_name, "", [&] {
    compiler::inline_wrappers(model);
    compiler::functionalize(model, operators);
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

std::vector<Value> RunningModel::call(const std::vector<Value>& inputs,
                                      std::span<const Observer> observers) {
  std::vector<Value> outputs =
      in_file(model_.file_name, "", [&] { return evaluator_.run(model_, inputs, observers); });
  const std::vector<PortRole>& roles = model_.exported.output_roles;
  for (size_t i = 0; i < std::min(roles.size(), outputs.size()); ++i) {
    const std::optional<Tensor> buffer = as_tensor(outputs[i]);
    if (buffer && roles[i].kind == PortRole::Kind::BufferMutation)
      model_.weights[roles[i].target] = *buffer;
  }
  return returned_outputs(model_.exported, std::move(outputs));
}

Model with_logits_like(Model model, const ExportedGraph& subject) {
  const auto type_of = [](const Graph& graph, const Argument* port,
                          size_t rank) -> const TensorType* {
    const auto* value = port != nullptr ? port->get_if<ValueName>() : nullptr;
    const TensorType* type = value != nullptr ? graph.type_of(value->name) : nullptr;
    return type != nullptr && type->sizes.size() == rank ? type : nullptr;
  };
  Graph& graph = model.exported.graph;
  const std::vector<const Argument*> inputs = subject.user_inputs();
  if (inputs.empty() || graph.outputs.empty() || subject.graph.outputs.empty()) return model;
  const TensorType* tokens = type_of(subject.graph, inputs[0], 2);
  const TensorType* last = type_of(subject.graph, &subject.graph.outputs.back(), 3);
  const TensorType* all = type_of(graph, &graph.outputs.back(), 3);
  if (tokens == nullptr || last == nullptr || all == nullptr || tokens->dtype != DType::Int64 ||
      !last->sizes[1].is_static() || last->sizes[1].value != 1 || all->sizes[1].is_static()) {
    return model;
  }
  const Argument row{ValueName{"logits of the last token"}};
  graph.tensor_types[row.get_if<ValueName>()->name] = *last;
  graph.nodes.push_back(
      {.name = "last_logits",
       .op = "aten.slice.Tensor",
       .inputs = {{"self", graph.outputs.back()}, {"dim", {int64_t{1}}}, {"start", {int64_t{-1}}}},
       .outputs = {row}});
  graph.outputs.back() = row;
  return model;
}

}  // namespace etlens::comparing
