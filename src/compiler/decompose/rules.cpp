#include <algorithm>

#include <etlens/compiler/decompose/rules.h>
#include <etlens/core/text.h>

namespace etlens::compiler {

std::vector<Rule::Parameter> Rule::parsed_parameters() const {
  std::vector<Parameter> parsed;
  for (std::string_view word : split(parameters, ' ')) {
    if (word.ends_with(',')) word.remove_suffix(1);
    const size_t equals = std::min(word.find('='), word.size());
    if (word.empty()) continue;
    parsed.push_back({word.substr(0, equals), word.substr(std::min(equals + 1, word.size()))});
  }
  return parsed;
}

const Rules& Rules::built_in() {
  static const Rules rules = [] {
    Rules all;
    add_scalar_rules(all);
    add_tensor_rules(all);
    add_nn_rules(all);
    return all;
  }();
  return rules;
}

void Rules::add(std::initializer_list<Rule> rules) {
  for (const Rule& rule : rules) {
    for (const std::string_view op : split(rule.ops, ' ')) rules_[OpName(op).in_graph()] = rule;
  }
}

void Rules::add_in_float32(std::initializer_list<Rule> rules) {
  for (Rule rule : rules) {
    rule.computes_in_float32 = true;
    add({rule});
  }
}

const Rule* Rules::find(std::string_view op) const {
  const auto found = rules_.find(op);
  return found != rules_.end() ? &found->second : nullptr;
}

}  // namespace etlens::compiler
