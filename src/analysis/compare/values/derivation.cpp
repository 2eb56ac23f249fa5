#include <unordered_set>

#include <etlens/analysis/compare/values/derivation.h>
#include <etlens/compiler/evaluate_node.h>

namespace etlens::comparing {

std::vector<Value> Evaluator::operator()(const PlacedNode& placed,
                                         std::span<const Value> operands) {
  return compiler::evaluate_node(*placed.node, *placed.graph, operands, kernels_, workspace_);
}

std::vector<const Derivation*> steps_of(const Derivation& root) {
  std::vector<const Derivation*> ordered;
  std::unordered_set<const Derivation*> seen;
  std::vector<std::pair<const Derivation*, size_t>> path = {{&root, 0}};
  while (!path.empty()) {
    auto& [step, next_operand] = path.back();
    if (next_operand == step->operands.size()) {
      ordered.push_back(step);
      path.pop_back();
    } else if (const Derivation* operand = step->operands[next_operand++].get();
               seen.insert(operand).second) {
      path.emplace_back(operand, 0);
    }
  }
  return ordered;
}

Value recompute(const Derivation& root, Evaluator& evaluator, const Alteration& alter) {
  struct Held {
    Value value;
    size_t uses_left = 0;
  };
  const std::vector<const Derivation*> steps = steps_of(root);
  std::unordered_map<const Derivation*, Held> held;
  for (const Derivation* step : steps) {
    for (const auto& operand : step->operands) ++held[operand.get()].uses_left;
  }
  for (const Derivation* step : steps) {
    std::vector<Value> operands;
    for (const auto& operand : step->operands) {
      Held& source = held[operand.get()];
      operands.push_back(--source.uses_left > 0 ? source.value : std::move(source.value));
    }
    Value value = step->kind == Derivation::Kind::Computed
                      ? evaluator(step->placed, operands)[step->index]
                      : step->value;
    held[step].value = alter ? alter(*step, std::move(value)) : std::move(value);
  }
  return held[&root].value;
}

}  // namespace etlens::comparing
