#include <etlens/quantizer/integer_calls.h>

namespace etlens::quantizer {
namespace {

// The static layers, and the other calls that could run in int8.
std::vector<IntegerCall> candidate_calls(const ir::Module& module, const QuantizationRules& rules,
                                         const std::set<Place>& static_layers) {
  std::vector<IntegerCall> calls;
  std::set<Place> results;  // So that a clamp which its neighbour computes does not count again.
  for (size_t method = 0; method < module.methods.size(); ++method) {
    ir::walk(module.methods[method].body(), [&](const ir::Op& op) {
      if (op.op == nullptr || op.results.empty()) return;
      const Place call{method, op.result()};
      if (results.contains(call) || (op.op->traits.is_product() && !static_layers.contains(call)))
        return;
      if (std::optional<IntegerForm> form = rules.integer_form(module.methods[method], op)) {
        results.insert({method, form->result});
        calls.push_back({call, std::move(*form)});
      }
    });
  }
  return calls;
}

}  // namespace

std::vector<IntegerCall> find_integer_calls(const ir::Module& module,
                                            const QuantizationRules& rules,
                                            std::span<const Layer> layers, const Plan& plan,
                                            const std::function<bool(Place)>& has_range) {
  std::set<Place> static_layers;
  for (size_t i = 0; i < layers.size(); ++i) {
    if (plan[i] == Scheme::Int8 && layers[i].is_product()) static_layers.insert(layers[i].calls[0]);
  }
  if (static_layers.empty()) return {};
  std::vector<IntegerCall> calls = candidate_calls(module, rules, static_layers);

  std::set<Place> needed;  // On the way to a static layer, which would round them anyway.
  for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
    if (!static_layers.contains(call->call) && !needed.contains(call->value(call->form.result)))
      continue;
    for (const ir::Id id : call->form.inputs) needed.insert(call->value(id));
  }
  std::set<Place> results;  // Made in int8.
  std::set<Place> rounded;  // Those, and the static layers' inputs.
  std::vector<IntegerCall> chosen;
  for (IntegerCall& call : calls) {
    const Place result = call.value(call.form.result);
    const std::set<Place>& readable = call.form.kind == IntegerForm::Kind::View ? results : rounded;
    const auto is_readable = [&](ir::Id id) { return readable.contains(call.value(id)); };
    if (static_layers.contains(call.call)) {
      rounded.insert(call.value(call.form.inputs[0]));
    } else if (!needed.contains(result) || !has_range(result) ||
               !std::ranges::all_of(call.form.inputs, is_readable)) {
      continue;
    }
    results.insert(result);
    rounded.insert(result);
    chosen.push_back(std::move(call));
  }
  return chosen;
}

Ranges choose_ranges(std::span<const IntegerCall> calls, const Histograms& histograms) {
  std::map<Place, Place> parents;  // Values that must have one range lead to the same root.
  const auto root_of = [&](Place value) {
    for (parents.try_emplace(value, value); parents[value] != value;) value = parents[value];
    return value;
  };
  for (const IntegerCall& call : calls) {
    const Place result = root_of(call.value(call.form.result));
    const bool keeps_range =
        call.form.kind == IntegerForm::Kind::SameRange || call.form.kind == IntegerForm::Kind::View;
    for (const ir::Id id : call.form.inputs) {
      const Place input = root_of(call.value(id));
      if (keeps_range) parents[input] = result;
    }
  }
  std::map<Place, std::vector<Place>> families;
  for (const auto& entry : parents) families[root_of(entry.first)].push_back(entry.first);

  Ranges ranges;
  for (const auto& [root, values] : families) {
    Histogram all;
    for (const Place value : values) all.add(histograms.at(value));
    const Range range = all.best_range();
    for (const Place value : values) ranges[value] = range;
  }
  return ranges;
}

}  // namespace etlens::quantizer
