#include <algorithm>

#include <etlens/compiler/decompose/declared_types.h>
#include <etlens/core/error.h>
#include <etlens/graph/symbolic.h>

namespace etlens::compiler {
namespace {

// The name of the one symbol that the size is, or nothing.
std::string lone_symbol_of(const SymbolicSize& size) {
  if (size.is_static()) return "";
  const SizeExpression read = read_size_expression(size.expression, [](std::string_view name) {
    return SizeExpression::symbol(std::string(name), {});
  });
  const SizeExpression::Atom* atom = read.atom();
  return atom != nullptr && atom->function == SizeExpression::Function::Symbol ? atom->text : "";
}

}  // namespace

std::optional<LinearSize> LinearSize::of(const SizeExpression& size) {
  if (size.monomials().size() != 1) return std::nullopt;
  const SizeExpression::Monomial& term = size.monomials()[0];
  if (term.coefficient < 1 || term.factors.size() != 1 ||
      term.factors[0]->function != SizeExpression::Function::Symbol) {
    return std::nullopt;
  }
  return LinearSize{term.factors[0].get(), term.coefficient, size.constant_term()};
}

DeclaredTypes::DeclaredTypes(const ExportedGraph& exported, ir::Symbols& symbols)
    : ranges_(exported.symbol_ranges), symbols_(symbols) {
  const Graph& graph = exported.graph;
  for (const std::string_view name : value_names(graph.inputs)) {
    if (const TensorType* type = graph.type_of(name)) {
      for (const SymbolicSize& size : type->sizes) add_input_symbol(size, true);
    } else if (const auto scalar = graph.scalar_types.find(name);
               scalar != graph.scalar_types.end()) {
      add_input_symbol(scalar->second.size, false);
    }
  }
}

// PyTorch lets a dimension be 0 or 1 where its range starts at 2, so bounds must allow for that.
void DeclaredTypes::add_input_symbol(const SymbolicSize& size, bool is_tensor_size) {
  if (size.is_static()) return;
  const SizeExpression read = read_size_expression(size.expression, [&](std::string_view name) {
    Interval range = stated_range(name);
    if (is_tensor_size && range.least <= 2) range.least = 0;
    return by_name_.emplace(name, SizeExpression::symbol(std::string(name), range)).first->second;
  });
  const std::optional<LinearSize> linear = LinearSize::of(read);
  if (linear && size.value) {
    symbols_.set_example(*linear->symbol, (*size.value - read).constant_term() / linear->factor);
  }
}

Interval DeclaredTypes::stated_range(std::string_view symbol) const {
  Interval range;
  const auto found = ranges_.find(std::string(symbol));
  if (found == ranges_.end()) return range;
  // Export writes "no limit" as a number near either end of the integers.
  const int64_t least = found->second.min.value_or(INT64_MIN);
  const int64_t most = found->second.max.value_or(INT64_MAX);
  if (least >= INT32_MIN) range.least = static_cast<double>(least);
  if (most <= INT32_MAX) range.most = static_cast<double>(most);
  require(range.least <= range.most, "the range of its symbol {} is empty", symbol);
  return range;
}

SizeExpression DeclaredTypes::expression_of(const SymbolicSize& size) {
  if (size.is_static()) return size.value.value_or(0);
  if (const auto known = by_text_.find(size.expression); known != by_text_.end()) {
    return known->second;
  }
  const SizeExpression read = read_size_expression(size.expression, [&](std::string_view name) {
    const SizeExpression symbol = SizeExpression::symbol(std::string(name), stated_range(name));
    return by_name_.emplace(name, symbol).first->second;
  });
  return by_text_[size.expression] = floor_of(read);
}

ir::Type DeclaredTypes::type_of(const Graph& graph, const std::string& name) {
  if (const TensorType* type = graph.type_of(name)) {
    ir::Type found{type->dtype};
    for (const SymbolicSize& size : type->sizes) found.sizes.push_back(expression_of(size));
    return found;
  }
  const auto scalar = graph.scalar_types.find(name);
  if (scalar == graph.scalar_types.end()) return symbols_.unknown_number(DType::Int64);
  const ScalarType::Kind kind = scalar->second.kind;
  if (kind == ScalarType::Kind::Int) return {DType::Int64, {}, expression_of(scalar->second.size)};
  return symbols_.unknown_number(kind == ScalarType::Kind::Bool ? DType::Bool : DType::Float64);
}

std::string DeclaredTypes::overrule(const SymbolicSize& size, const SizeExpression& derived) {
  std::string name = lone_symbol_of(size);
  by_name_.emplace(name, derived);
  return name;
}

// Both are true of the value, so this takes the one that says more.
SizeExpression DeclaredTypes::reconciled(const SizeExpression& derived, const SymbolicSize& size) {
  if (size.is_static()) return size.value.value_or(0);
  const bool is_new = !by_text_.contains(size.expression);
  if (const std::string name = is_new ? lone_symbol_of(size) : "";
      !name.empty() && !by_name_.contains(name)) {
    // The symbol is defined here. What it stands for keeps its ties to the other sizes, unless the
    // stated range is tighter.
    constexpr size_t kLongestDefinition = 200;
    Interval range = stated_range(name);
    const SizeExpression::Atom* atom = derived.atom();
    const bool is_unknown = atom != nullptr && atom->function == SizeExpression::Function::Symbol &&
                            !symbols_.has_example(*atom);
    if (is_unknown) symbols_.narrow(*atom, range);
    const std::optional<int64_t> bound = symbols_.upper_bound(derived);
    const bool is_tight = bound && static_cast<double>(*bound) <= range.most;
    if (is_tight && !is_unknown && derived.text().size() <= kLongestDefinition) {
      by_name_[name] = derived;
    } else {
      if (is_tight) range.most = static_cast<double>(*bound);
      range.least = std::min(std::max(range.least, derived.range().least), range.most);
      by_name_[name] = SizeExpression::symbol(name, range);
    }
  }
  SizeExpression declared = expression_of(size);
  if (derived.constant()) return derived;
  if (declared == derived) return declared;
  const auto bound_of = [&](const auto& x) { return symbols_.upper_bound(x).value_or(INT64_MAX); };
  return bound_of(derived) < bound_of(declared) ? derived : declared;
}

void DeclaredTypes::reconcile(ir::Type& found, const TensorType& type, bool is_unused) {
  const bool fits = std::ranges::equal(
      found.sizes, type.sizes, [](const SizeExpression& derived, const SymbolicSize& declared) {
        return !derived.constant() || !declared.is_static() || derived.constant() == declared.value;
      });
  if (!fits) {
    require(is_unused, "its result came out as {}[{}] instead of {}", short_name_of(found.dtype),
            join(found.sizes, ", ", std::mem_fn(&SizeExpression::text)), to_string(type));
    return;
  }
  for (size_t dim = 0; dim < type.sizes.size(); ++dim) {
    found.sizes[dim] = reconciled(found.sizes[dim], type.sizes[dim]);
  }
}

// Only a number that depends on data learns anything from its type, which is then a new symbol.
void DeclaredTypes::reconcile(ir::Type& found, const ScalarType& type) {
  const std::string_view text = type.size.expression;
  const bool is_symbol = text.starts_with("Symbol(") || text.find('(') == std::string_view::npos;
  if (found.number && found.dtype == DType::Int64 && !type.size.is_static() && is_symbol) {
    found.number = reconciled(*found.number, type.size);
  }
}

}  // namespace etlens::compiler
