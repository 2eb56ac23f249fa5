#include <etlens/compiler/evaluate_node.h>
#include <etlens/evaluator/evaluator.h>
#include <etlens/evaluator/graph_walk.h>

namespace etlens {

std::vector<Value> Evaluator::operator()(const PlacedNode& placed,
                                         std::span<const Value> operands) {
  return compiler::evaluate_node(*placed.node, *placed.graph, operands, operators_, kernels_,
                                 workspace_);
}

std::vector<Value> Evaluator::run(const Model& model, std::span<const Value> inputs,
                                  std::span<const Observer> observers) {
  const size_t wanted = model.exported.user_inputs().size();
  require(inputs.size() == wanted, "it takes {}, not {}", counted(wanted, "input"), inputs.size());
  std::vector<PlainSlot> slots;
  auto input = inputs.begin();
  for (const PortRole& role : model.exported.input_roles) {
    const bool is_weight = role.kind != PortRole::Kind::User;
    const auto weight = model.weights.find(role.target);
    require(!is_weight || (weight != model.weights.end() && weight->second.has_data()),
            "it has no data for the weight {}", role.target);
    slots.push_back({is_weight ? Value(weight->second) : *input++});
  }
  GraphWalk<PlainSlot> walk(
      model.exported.graph, std::move(slots), operators_, [](const Graph&) -> bool {
        fail("a condition is not one number, or a loop has no tensor to go through");
      });
  while (WalkStep<PlainSlot>* step = walk.next()) {
    std::vector<Value> values;
    for (const PlainSlot* operand : step->operands) values.push_back(operand->value);
    const std::vector<Value> results =
        at_place(step->node().name, [&] { return (*this)(step->placed, values); });
    for (size_t i = 0; i < results.size(); ++i) step->results[i].value = results[i];
    if (LoopNodes::includes(step->placed)) continue;
    for (const Observer& observe : observers)
      observe({step->node(), step->iteration, values, results});
  }
  std::vector<Value> outputs;
  for (PlainSlot& output : walk.outputs()) outputs.push_back(std::move(output.value));
  return outputs;
}

}  // namespace etlens
