#include <set>

#include <etlens/analysis/compare/reduce/reproduction.h>

namespace etlens::comparing {
namespace {

Reproduction of_node(const CheckedStep& checked, size_t result, const Value& expected) {
  const Step& step = *checked.step;
  Reproduction made{.nodes = {step.placed}};
  const std::vector<std::string_view> operands = operand_names(step.node());
  std::set<std::string_view> named;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!named.insert(operands[i]).second) continue;
    made.operands.push_back({std::string(operands[i]), step.operands[i]->value});
  }
  const std::vector<std::string_view> results = value_names(step.node().outputs);
  for (size_t i = 0; i < results.size(); ++i) {
    const TrackedValue& computed = checked.checks[i].expected;
    const Value& other = computed.is_known() ? computed.value : step.results[i].value;
    made.expected.push_back({std::string(results[i]), i == result ? expected : other});
  }
  if (checked.site != nullptr && checked.site->kind == NodeSite::Kind::Kernel) {
    made.instruction = checked.site->instruction;
  }
  return made;
}

void widen_to_call(Reproduction& made, const CheckedStep& checked, size_t result,
                   const NodeSites& sites, Evaluator& evaluator) {
  const int32_t instruction = checked.site->instruction;
  const DelegateUnit& unit = *sites.unit_at(instruction);
  made.nodes.clear();
  made.operands.clear();
  std::set<std::string_view> named;
  std::set<const Node*> taken;
  for (const Derivation* step : steps_of(*checked.checks[result].expected.derivation)) {
    const NodeSite* site = sites.site_of(step->placed.node);
    if (site == nullptr || site->instruction != instruction) continue;
    if (!taken.insert(step->placed.node).second) continue;
    made.nodes.push_back(step->placed);
    const std::vector<std::string_view> operands = operand_names(*step->placed.node);
    for (size_t i = 0; i < operands.size(); ++i) {
      const bool is_made_inside = unit.results.contains(operands[i]) &&
                                  step->operands[i]->kind == Derivation::Kind::Computed;
      if (is_made_inside || !named.insert(operands[i]).second) continue;
      made.operands.push_back({std::string(operands[i]), recompute(*step->operands[i], evaluator)});
    }
  }
  std::vector<Value> logged = checked.run->entry.values;
  if (checked.layer) {
    made.layer = {checked.layer->steps, std::get<Tensor>(made.expected[result].value),
                  checked.layer->order};
  } else {
    logged[checked.checks[result].argument] = made.expected[result].value;
  }
  const auto split = logged.end() - std::min<ptrdiff_t>(unit.logged_outputs, std::ssize(logged));
  made.instruction = instruction;
  made.delegate_inputs = {logged.begin(), split};
  made.delegate_outputs = {split, logged.end()};
}

}  // namespace

std::optional<Reproduction> reproduction_of(const CheckedStep& checked, size_t result,
                                            const Value& expected, const NodeSites& sites,
                                            Evaluator& evaluator) {
  if (checked.output || !std::ranges::all_of(checked.step->operands, &TrackedValue::is_known))
    return {};
  Reproduction made = of_node(checked, result, expected);
  if (checked.site != nullptr && checked.site->kind == NodeSite::Kind::Delegate &&
      checked.checks[result].outcome == Check::Outcome::Differs) {
    widen_to_call(made, checked, result, sites, evaluator);
  }
  return made;
}

}  // namespace etlens::comparing
