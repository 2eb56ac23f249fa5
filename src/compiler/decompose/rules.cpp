#include <algorithm>

#include <etlens/compiler/decompose/rules.h>
#include <etlens/core/text.h>

namespace etlens::compiler {

std::vector<Signature::Parameter> Rule::parsed_parameters() const {
  std::vector<Signature::Parameter> parsed;
  for (std::string_view word : split(parameters, ' ')) {
    if (word.ends_with(',')) word.remove_suffix(1);
    const size_t equals = std::min(word.find('='), word.size());
    if (word.empty()) continue;
    parsed.push_back({{}, word.substr(0, equals), word.substr(std::min(equals + 1, word.size()))});
  }
  return parsed;
}

const Rules& Rules::built_in() {
  static const Rules rules = [] {
    using namespace decompositions;
    Rules all;
    for (const auto add_family :
         {add_scalar_rules,    add_view_rules,        add_piece_rules,    add_factory_rules,
          add_indexing_rules,  add_arithmetic_rules,  add_function_rules, add_reduction_rules,
          add_running_rules,   add_product_rules,     add_einsum_rules,   add_activation_rules,
          add_attention_rules, add_convolution_rules, add_linear_rules,   add_loss_rules,
          add_norm_rules,      add_padding_rules,     add_pooling_rules,  add_quantization_rules,
          add_recurrent_rules, add_resampling_rules}) {
      add_family(all);
    }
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
