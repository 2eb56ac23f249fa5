#include <etlens/compiler/evaluate_node.h>
#include <etlens/evaluator/evaluator.h>

namespace etlens {
namespace {

std::vector<Value> outputs_of(GraphWalk<PlainSlot>& walk) {
  std::vector<Value> outputs;
  for (const PlainSlot& output : walk.outputs()) outputs.push_back(output.value);
  return outputs;
}

// By the position in `graph` of the node that is, or holds, each one's first.
std::multimap<size_t, const Trial*> by_position(const Graph& graph, std::span<const Trial> trials) {
  std::multimap<size_t, const Trial*> placed;
  if (trials.empty()) return placed;
  std::map<const Node*, size_t> positions;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    positions[&graph.nodes[i]] = i;
    for (const Graph* body : graph.nodes[i].bodies()) {
      body->for_each_node([&](const Node& node, const Graph&) { positions[&node] = i; });
    }
  }
  for (const Trial& trial : trials) placed.emplace(positions.at(trial.first), &trial);
  return placed;
}

}  // namespace

double EvaluatedNode::work() const {
  constexpr double kPerNode = 1e6;
  constexpr double kPerElement = 30;
  const auto* result = std::get_if<Tensor>(&results.front());
  if (result == nullptr) return kPerNode;
  std::vector<Dims> sizes;
  for (const Value& operand : operands) {
    if (const auto* tensor = std::get_if<Tensor>(&operand)) sizes.push_back(tensor->sizes);
  }
  const Traits& traits = traits_of(node.op);
  return kPerNode + kPerElement * static_cast<double>(result->numel()) +
         (traits.is_product() ? traits.count_flops(sizes, result->sizes) : 0);
}

std::vector<Value> Evaluator::operator()(const PlacedNode& placed,
                                         std::span<const Value> operands) {
  return compiler::evaluate_node(*placed.node, *placed.graph, operands, operators_, kernels_,
                                 workspace_);
}

std::vector<Value> Evaluator::run(const Model& model, std::span<const Value> inputs,
                                  std::span<const Observer> observers,
                                  std::span<const Trial> trials) {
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
  std::multimap<size_t, const Trial*> waiting = by_position(model.exported.graph, trials);
  while (WalkStep<PlainSlot>* step = walk.next()) {
    while (!waiting.empty() && waiting.begin()->first <= walk.position()) {
      run_trial(walk, *waiting.extract(waiting.begin()).mapped());
    }
    run_step(*step, observers);
  }
  for (const auto& never_reached : waiting) never_reached.second->take_outputs(outputs_of(walk));
  return outputs_of(walk);
}

void Evaluator::run_step(WalkStep<PlainSlot>& step, std::span<const Observer> observers) {
  std::vector<Value> values;
  for (const PlainSlot* operand : step.operands) values.push_back(operand->value);
  std::vector<Value> results =
      at_place(step.node().name, [&] { return (*this)(step.placed, values); });
  if (!LoopNodes::includes(step.placed)) {
    for (const Observer& observe : observers) {
      observe({step.node(), step.iteration, values, results});
    }
  }
  for (size_t i = 0; i < results.size(); ++i) step.results[i].value = std::move(results[i]);
}

void Evaluator::run_trial(const GraphWalk<PlainSlot>& unchanged, const Trial& trial) {
  GraphWalk<PlainSlot> walk = unchanged.fork();
  while (WalkStep<PlainSlot>* step = walk.next()) run_step(*step, {&trial.change, 1});
  trial.take_outputs(outputs_of(walk));
}

}  // namespace etlens
