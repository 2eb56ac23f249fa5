// The types that an export declares, as samples within the ranges of its symbols.
#pragma once

#include <etlens/compiler/decompose/value_facts.h>
#include <etlens/graph/graph.h>

namespace etlens::compiler {

class DeclaredTypes {
 public:
  /// `exported` must outlive it.
  explicit DeclaredTypes(const ExportedGraph& exported) : ranges_(exported.symbol_ranges) {}

  /// Of a value of `graph`, which is the top graph or a body.
  ValueFacts facts_of(const Graph& graph, const std::string& name) const;

  bool has_bound(const SymbolicSize& size) const { return sample_of(size, kLarge).has_value(); }

  /// The export knows exactly which sizes are static, and may know bounds that the samples miss.
  /// Throws if the two disagree, unless nothing uses the value.
  void reconcile(ValueFacts& facts, const TensorType& type, bool is_unused) const;

 private:
  std::optional<int64_t> sample_of(const SymbolicSize& size, size_t sample) const;
  ValueFacts facts_of(const TensorType& type) const;
  ValueFacts facts_of(const ScalarType& type) const;

  const std::map<std::string, SymbolRange>& ranges_;
};

}  // namespace etlens::compiler
