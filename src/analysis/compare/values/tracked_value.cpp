#include <unordered_set>

#include <etlens/analysis/compare/values/tracked_value.h>

namespace etlens::comparing {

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

TrackedValue TrackedValue::of(Derivation leaf) {
  TrackedValue tracked{.value = leaf.value, .is_constant = leaf.kind == Derivation::Kind::Weight};
  if (leaf.kind == Derivation::Kind::Input) {
    tracked.inputs.set(std::min(leaf.index, tracked.inputs.size() - 1));
  }
  tracked.propagated.reference = leaf.value;
  tracked.derivation = std::make_shared<const Derivation>(std::move(leaf));
  return tracked;
}

void TrackedValue::detach() {
  if (is_known()) derivation = of({Derivation::Kind::Detached, value}).derivation;
  inputs.reset();
}

void TrackedValue::leave_control_flow(const PlacedNode& node, const TrackedValue* condition) {
  if (LoopNodes::includes(producer)) producer = node;
  if (condition != nullptr) propagated.follows_fault |= condition->propagated.follows_fault;
}

std::string TrackedValue::weight_names() const {
  const Derivation* root = derivation.get();
  while (!root->operands.empty() &&
         (root->traits.is(Family::Dequantize) ||
          (root->operands.size() == 1 && root->traits.only_moves_data()))) {
    root = root->operands.front().get();
  }
  std::vector<std::string_view> names;
  for (const Derivation* step : steps_of(*root)) {
    if (!step->name.empty()) names.push_back(step->name);
  }
  return join(names);
}

}  // namespace etlens::comparing
