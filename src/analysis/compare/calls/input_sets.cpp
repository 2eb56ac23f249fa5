#include <etlens/analysis/compare/calls/input_sets.h>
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

}  // namespace

SuitedSet suit_to(const ExportedGraph& graph, InputSet set) {
  const std::vector<const Argument*> inputs = graph.user_inputs();
  // An input that is None has no file.
  while (!set.inputs.empty() && set.inputs.size() < inputs.size() &&
         inputs[set.inputs.size()]->get_if<ValueName>() == nullptr) {
    set.inputs.emplace_back();
  }
  const auto miscounted = [&] {
    return SuitedSet{.problem = format("it has {}, but the method takes {}",
                                       counted(set.inputs.size(), "input"), inputs.size())};
  };
  if (set.inputs.size() < inputs.size()) return miscounted();
  for (size_t i = 0; i < inputs.size(); ++i) {
    try {
      const auto* tensor = std::get_if<Tensor>(&set.inputs[i]);
      require(tensor == nullptr || tensor->has_data(), "it has no data");
      set.inputs[i] = conformed(set.inputs[i], spec_of(*inputs[i], graph, set.inputs[i]));
    } catch (const Error& error) {
      return {.problem = format("input {}: {}", i, error.cause())};
    }
  }
  // Files that are numbered from 1 look like one too many, so a gap is named first.
  return set.inputs.size() > inputs.size() ? miscounted() : SuitedSet{std::move(set)};
}

void require_suited(const InputSet& set, std::span<const ExportedGraph* const> graphs) {
  const auto suits = [&](const ExportedGraph* graph) {
    return suit_to(*graph, set).set.has_value();
  };
  if (graphs.empty() || std::ranges::any_of(graphs, suits)) return;
  throw Error(suit_to(*graphs.front(), set).problem,
              "Pass the inputs of the call, as input_0.npy and so on", set.name);
}

std::vector<InputSet> test_cases_of(const Bundle& bundle, const std::string& method) {
  std::vector<InputSet> sets;
  for (size_t i = 0; i < bundle.suites.size(); ++i) {
    if (bundle.suites[i].method != method) continue;
    for (const TestCase& each : bundle.suites[i].cases) {
      sets.push_back({.name = format("test case {} of the bundle", sets.size()),
                      .inputs = each.inputs,
                      .expected_outputs = each.expected_outputs,
                      .suite = i});
    }
  }
  return sets;
}

std::vector<InputSet> stored_input_sets(const CompareSources& sources, const Record& record,
                                        const Record::MethodEntry& method,
                                        const ExportedGraph& graph,
                                        const std::vector<std::vector<Value>>& reference_outputs,
                                        std::vector<std::string>& notes) {
  std::vector<InputSet> sets;
  const auto add = [&](const InputSet& set) {
    auto [suited, problem] = suit_to(graph, set);
    if (!suited)
      return notes.push_back(format("The inputs of {} were not used: {}.", set.name, problem));
    // Each test case is a call of its own, even on inputs that are known already.
    const bool is_test_case = set.suite != InputSet().suite;
    for (const InputSet& known : sets) {
      if (!is_test_case && same_inputs(known.inputs, suited->inputs)) return;
    }
    sets.push_back(std::move(*suited));
  };
  if (sources.bundle != nullptr)
    std::ranges::for_each(test_cases_of(*sources.bundle, method.name), add);
  if (auto inputs = record.representative_inputs(method, graph)) {
    InputSet set{"the record", std::move(*inputs)};
    if (!reference_outputs.empty()) set.expected_outputs = reference_outputs.front();
    add(set);
  }
  if (auto inputs = record.example_inputs(method, graph))
    add({"the record's example", std::move(*inputs)});
  if (sources.exported != nullptr && sources.exported->sample_inputs) {
    // If these do not suit, the .pt2 is of another method, which is noted when it is left unused.
    const InputSet set{sources.exported->file_name, *sources.exported->sample_inputs};
    if (suit_to(graph, set).set) add(set);
  }
  return sets;
}

bool same_inputs(std::span<const Value> a, std::span<const Value> b) {
  // A .npy has a number as a tensor, and it stays one where the export has made it a constant.
  const auto are_same = [](const Value& x, const Value& y) {
    if (x.index() == y.index()) return same_bits(x, y);
    const std::optional<Tensor> first = as_tensor(x);
    const std::optional<Tensor> second = as_tensor(y);
    const auto is_number = [](const std::optional<Tensor>& each) {
      return each && each->numel() == 1 && each->has_data();
    };
    return is_number(first) && is_number(second) && first->to_doubles() == second->to_doubles();
  };
  return std::ranges::equal(a, b, are_same);
}

}  // namespace etlens::comparing
