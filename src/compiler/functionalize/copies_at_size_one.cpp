#include <algorithm>

#include <etlens/compiler/functionalize/copies_at_size_one.h>
#include <etlens/compiler/functionalize/graph_writer.h>
#include <etlens/graph/symbolic.h>
#include <etlens/ops/views.h>

namespace etlens::compiler::functional {
namespace {

constexpr size_t kMostSymbols = 6;

// The sizes where the symbols of `ones` are 1. The others get a value that is nothing special.
Dims sizes_where(const std::vector<SymbolicSize>& sizes, const std::vector<std::string>& ones) {
  const auto value_of = [&](std::string_view symbol) {
    return SizeExpression(std::ranges::count(ones, symbol) > 0 ? 1 : 11);
  };
  Dims values;
  for (const SymbolicSize& size : sizes) {
    const SizeExpression value = read_size_expression(expression_of(size), value_of);
    values.push_back(std::max<int64_t>(floor_of(value).constant().value_or(0), 0));
  }
  return values;
}

// Only those of the inputs, since no guard at the top of a method can see the others.
std::vector<std::string> input_symbols_of(const TensorType& type) {
  std::vector<std::string> symbols;
  for (const SymbolicSize& size : type.sizes) {
    read_size_expression(expression_of(size), [&](std::string_view name) {
      if (name.starts_with('s') && std::ranges::count(symbols, name) == 0)
        symbols.emplace_back(name);
      return SizeExpression::symbol(std::string(name), {});
    });
  }
  symbols.resize(std::min(symbols.size(), kMostSymbols));
  return symbols;
}

}  // namespace

bool may_alias_at_size_one(const Node& node, const Graph& graph) {
  const Traits& traits = traits_of(node.op);
  if (traits.aliasing != Aliasing::WherePossible || !traits.is(Family::Reshape, Family::Copy))
    return false;
  const TensorType* source = graph.type_of(operand_names(node).at(0));
  return source != nullptr && !is_static(*source) &&
         source->strides.size() == source->sizes.size() &&
         graph.type_of(value_names(node.outputs).at(0)) != nullptr;
}

std::vector<std::string> guards_of_copy(const Node& node, const Graph& graph) {
  const TensorType& source = *graph.type_of(operand_names(node).at(0));
  const TensorType& result = *graph.type_of(value_names(node.outputs).at(0));
  const std::vector<std::string> symbols = input_symbols_of(source);
  std::vector<std::string> guards;
  for (size_t subset = 1; subset < size_t{1} << symbols.size(); ++subset) {
    std::vector<std::string> ones;
    for (size_t i = 0; i < symbols.size(); ++i) {
      if ((subset >> i & 1) != 0) ones.push_back(symbols[i]);
    }
    const Tensor tensor{source.dtype, sizes_where(source.sizes, ones),
                        sizes_where(source.strides, ones)};
    const Dims sizes = sizes_where(result.sizes, ones);
    if (tensor.numel() == 0 || tensor.numel() != element_count(sizes)) continue;
    const bool needs_rows = traits_of(node.op).is(Family::Copy) || OpName(node.op).base == "ravel";
    if (needs_rows ? tensor.is_contiguous() : reshaped(tensor, sizes).has_value()) {
      guards.push_back(
          join(ones, " or ", [](const std::string& symbol) { return symbol + " != 1"; }));
    }
  }
  return guards;
}

}  // namespace etlens::compiler::functional
