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
          add_recurrent_rules, add_resampling_rules,  add_order_rules,    add_random_rules,
          add_special_rules,   add_linalg_rules,      add_complex_rules,  add_fourier_rules,
          add_detection_rules, add_gradient_rules}) {
      add_family(all);
    }
    return all;
  }();
  return rules;
}

void Rules::add_to(Entries& entries, std::initializer_list<Rule> rules) {
  for (const Rule& rule : rules) {
    for (const std::string_view op : split(rule.ops, ' ')) entries[OpName(op).in_graph()] = rule;
  }
}

void Rules::add_in(DType precision, std::initializer_list<Rule> rules) {
  for (Rule rule : rules) {
    rule.least_precision = precision;
    add({rule});
  }
}

const Rule* Rules::find(std::string_view op, bool is_complex) const {
  const auto found = entries(is_complex).find(op);
  return found != entries(is_complex).end() ? &found->second : nullptr;
}

}  // namespace etlens::compiler
