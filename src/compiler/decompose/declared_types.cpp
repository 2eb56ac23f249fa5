#include <algorithm>

#include <etlens/compiler/decompose/declared_types.h>
#include <etlens/core/error.h>
#include <etlens/graph/symbolic.h>

namespace etlens::compiler {

// The large sample has every symbol at its maximum. Sizes of 0 and 1 are special, so the small one
// avoids them.
std::optional<int64_t> DeclaredTypes::sample_of(const SymbolicSize& size, size_t sample) const {
  if (size.is_static()) return size.value;
  return evaluate_size(size.expression, [&](std::string_view symbol) -> std::optional<int64_t> {
    const auto range = ranges_.find(std::string(symbol));
    // Export writes "no limit" as a number near the end of the integers.
    if (range == ranges_.end() || range->second.max.value_or(INT64_MAX) > INT32_MAX) {
      return std::nullopt;
    }
    const int64_t most = *range->second.max;
    return sample == kLarge ? most
                            : std::min(most, std::max<int64_t>(range->second.min.value_or(2), 2));
  });
}

ValueFacts DeclaredTypes::facts_of(const TensorType& type) const {
  ValueFacts facts;
  for (const size_t sample : {kLarge, kSmall}) {
    Dims sizes;
    for (const SymbolicSize& size : type.sizes) {
      const std::optional<int64_t> value = sample_of(size, sample);
      facts.is_unbounded |= !value;
      sizes.push_back(std::max<int64_t>(value.value_or(size.value.value_or(2)), 0));
    }
    facts.samples[sample] = Tensor::without_data(type.dtype, sizes);
  }
  for (const SymbolicSize& size : type.sizes) facts.expressions.push_back(size.expression);
  return facts;
}

ValueFacts DeclaredTypes::facts_of(const ScalarType& type) const {
  ValueFacts facts{.expressions = {"?"}};
  for (const size_t sample : {kLarge, kSmall}) {
    const std::optional<int64_t> value =
        type.kind == ScalarType::Kind::Int ? sample_of(type.size, sample) : std::nullopt;
    facts.is_unbounded |= !value;
    facts.samples[sample] = type.kind == ScalarType::Kind::Int    ? Value(value.value_or(2))
                            : type.kind == ScalarType::Kind::Bool ? Value(true)
                                                                  : Value(1.0);
  }
  return facts;
}

ValueFacts DeclaredTypes::facts_of(const Graph& graph, const std::string& name) const {
  if (const TensorType* type = graph.type_of(name)) return facts_of(*type);
  const auto scalar = graph.scalar_types.find(name);
  return facts_of(scalar != graph.scalar_types.end() ? scalar->second : ScalarType{.size = {2}});
}

void DeclaredTypes::reconcile(ValueFacts& facts, const TensorType& type, bool is_unused) const {
  const ValueFacts declared = facts_of(type);
  const auto refuse = [&] {
    fail("its result came out as {} instead of {}", type_string(facts.tensor()), to_string(type));
  };
  if (facts.tensor().rank() != type.sizes.size()) return is_unused ? void() : refuse();
  for (size_t dim = 0; dim < type.sizes.size(); ++dim) {
    const bool is_doubtful = !facts.expressions[dim].empty() &&
                             facts.tensor(kLarge).sizes[dim] == facts.tensor(kSmall).sizes[dim];
    if (type.sizes[dim].is_static() && facts.expressions[dim].empty()) {
      if (facts.tensor().sizes[dim] != type.sizes[dim].value && !is_unused) refuse();
      continue;
    }
    if (has_bound(type.sizes[dim]) && (is_doubtful || type.sizes[dim].is_static())) {
      for (const size_t sample : {kLarge, kSmall})
        facts.tensor(sample).sizes[dim] = declared.tensor(sample).sizes[dim];
    } else {
      require(!facts.is_unbounded,
              "dimension {} of its result depends on data and has no upper bound; state one with "
              "torch._check(n <= 1024)",
              dim);
    }
    facts.expressions[dim] = type.sizes[dim].expression;
  }
  facts.is_unbounded = false;
}

}  // namespace etlens::compiler
