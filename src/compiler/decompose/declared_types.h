// The types that an export declares, with its sizes as expressions.
#pragma once

#include <etlens/graph/graph.h>
#include <etlens/ir/symbols.h>

namespace etlens::compiler {

/// `factor * symbol + offset`, which is all that torch.export lets an input's size be.
struct LinearSize {
  const SizeExpression::Atom* symbol;
  int64_t factor;
  int64_t offset;

  /// The result points into `size`.
  static std::optional<LinearSize> of(const SizeExpression& size);
};

class DeclaredTypes {
 public:
  /// Both must outlive it.
  DeclaredTypes(const ExportedGraph& exported, ir::Symbols& symbols);

  /// Of a value of `graph`, which is the top graph or a body.
  ir::Type type_of(const Graph& graph, const std::string& name);

  /// The export knows which sizes are static or equal, and the ranges of those that depend on data.
  /// Throws if it contradicts `found`, unless nothing uses the value.
  void reconcile(ir::Type& found, const TensorType& type, bool is_unused);
  void reconcile(ir::Type& found, const ScalarType& type);

  /// Makes a size that is a new symbol stand for `derived`, whatever range the export states for
  /// it. Returns the symbol.
  std::string overrule(const SymbolicSize& size, const SizeExpression& derived);

  /// What the export states for a symbol.
  Interval stated_range(std::string_view symbol) const;

 private:
  SizeExpression expression_of(const SymbolicSize& size);
  SizeExpression reconciled(const SizeExpression& derived, const SymbolicSize& size);
  void add_input_symbol(const SymbolicSize& size, bool is_tensor_size);

  const std::map<std::string, SymbolRange>& ranges_;
  ir::Symbols& symbols_;
  std::map<std::string, SizeExpression, std::less<>> by_name_;  // What each symbol stands for.
  std::map<std::string, SizeExpression, std::less<>> by_text_;  // Spares reading a size again.
};

}  // namespace etlens::compiler
