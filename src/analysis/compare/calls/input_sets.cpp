#include <etlens/analysis/compare/calls/input_sets.h>
#include <etlens/core/overloaded.h>
#include <etlens/runtime/inputs.h>

namespace etlens::comparing {
namespace {

// Lowering a map fixes a dynamic size in the graph, and leaves a symbol that is named by its value.
bool may_vary(const SymbolicSize& size, const ExportedGraph& exported) {
  return !size.is_static() ||
         exported.symbol_ranges.contains(std::to_string(size.value.value_or(0)));
}

// The input as a program would declare it. A dynamic size takes that of the given value.
ValueSpec spec_of(const Argument& input, const ExportedGraph& exported, const Value& given) {
  const Graph& graph = exported.graph;
  const auto* value = input.get_if<ValueName>();
  if (value == nullptr) return None();
  if (const TensorType* type = graph.type_of(value->name)) {
    const auto* tensor = std::get_if<Tensor>(&given);
    const bool has_rank = tensor != nullptr && tensor->rank() == type->sizes.size();
    TensorSpec spec{.dtype = type->dtype, .dim_order = identity_order(type->sizes.size())};
    for (const SymbolicSize& size : type->sizes) {
      spec.sizes.push_back(has_rank && may_vary(size, exported) ? tensor->sizes[spec.sizes.size()]
                                                                : size.value.value_or(0));
    }
    return spec;
  }
  const auto scalar = graph.scalar_types.find(value->name);
  const auto kind =
      scalar != graph.scalar_types.end() ? scalar->second.kind : ScalarType::Kind::Int;
  if (kind == ScalarType::Kind::Bool) return false;
  return kind == ScalarType::Kind::Int ? ValueSpec(int64_t{0}) : ValueSpec(0.0);
}

InputSet suited_set(InputSet set, const ExportedGraph& exported) {
  const std::vector<const Argument*> inputs = exported.user_inputs();
  // A None has no file.
  while (!set.inputs.empty() && set.inputs.size() < inputs.size() &&
         inputs[set.inputs.size()]->get_if<ValueName>() == nullptr) {
    set.inputs.emplace_back();
  }
  require(set.inputs.size() == inputs.size(), "it has {}, but the method takes {}",
          counted(set.inputs.size(), "input"), inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    at_place(format("input {}", i), [&] {
      const auto* tensor = std::get_if<Tensor>(&set.inputs[i]);
      require(tensor == nullptr || tensor->has_data(), "it has no data");
      set.inputs[i] = conformed(set.inputs[i], spec_of(*inputs[i], exported, set.inputs[i]));
    });
  }
  return set;
}

}  // namespace

bool same_inputs(std::span<const Value> a, std::span<const Value> b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](const Value& x, const Value& y) { return same_bits(x, y); });
}

std::vector<InputSet> stored_input_sets(const CompareSources& sources, const Record& record,
                                        const Record::MethodEntry& method,
                                        const ExportedGraph& graph,
                                        const std::vector<std::vector<Value>>& reference_outputs) {
  std::vector<InputSet> sets;
  const auto add = [&](std::string name, std::vector<Value> inputs, std::vector<Value> expected) {
    const auto is_same = [&](const InputSet& set) { return same_inputs(set.inputs, inputs); };
    if (std::any_of(sets.begin(), sets.end(), is_same)) return;
    sets.push_back({std::move(name), std::move(inputs), std::move(expected)});
  };
  for (size_t i = 0; sources.bundle != nullptr && i < sources.bundle->suites.size(); ++i) {
    const TestSuite& suite = sources.bundle->suites[i];
    if (suite.method != method.name) continue;
    for (const TestCase& each : suite.cases) {
      sets.push_back(
          {format("test case {} of the bundle", sets.size()), each.inputs, each.expected_outputs});
      sets.back().suite = i;
    }
  }
  if (auto inputs = record.representative_inputs(method, graph)) {
    add("the record", std::move(*inputs),
        reference_outputs.empty() ? std::vector<Value>() : reference_outputs.front());
  }
  if (auto inputs = record.example_inputs(method, graph)) {
    add("the record's example", std::move(*inputs), {});
  }
  if (sources.exported != nullptr && sources.exported->sample_inputs) {
    add(sources.exported->file_name, *sources.exported->sample_inputs, {});
  }
  return sets;
}

std::vector<InputSet> suited_sets(std::span<const InputSet> sets, const ExportedGraph& graph) {
  std::vector<InputSet> suited;
  for (const InputSet& set : sets) {
    try {
      suited.push_back(suited_set(set, graph));
    } catch (const Error&) {
      // It is for another method.
    }
  }
  return suited;
}

std::string why_unsuited(const InputSet& set, const ExportedGraph& graph) {
  try {
    suited_set(set, graph);
    return "";
  } catch (const Error& error) {
    return error.cause();
  }
}

void require_suited(const InputSet& set, std::span<const ExportedGraph* const> graphs) {
  const auto suits = [&](const ExportedGraph* graph) { return why_unsuited(set, *graph).empty(); };
  if (graphs.empty() || std::any_of(graphs.begin(), graphs.end(), suits)) return;
  in_file(set.name, "Pass the inputs of the call, as input_0.npy and so on",
          [&] { suited_set(set, *graphs.front()); });
}

}  // namespace etlens::comparing
