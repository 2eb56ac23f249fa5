#include <etlens/core/error.h>
#include <etlens/formats/graph_json/numbering.h>
#include <etlens/formats/graph_json/type_writer.h>

namespace etlens {
namespace {

std::string size_json(const SymbolicSize& size) {
  if (size.is_static()) return format(R"({{"as_int":{}}})", size.value.value_or(0));
  return format(R"({{"as_expr":{{"expr_str":"{}"{}}}}})", size.expression,
                size.value ? format(R"(,"hint":{{"as_int":{}}})", *size.value) : "");
}

// "s0", from "Symbol('s0', integer=True)". Any other expression stays as it is.
std::string without_constructor(const std::string& expression) {
  return expression.starts_with("Symbol('") ? std::string(split(expression, '\'')[1]) : expression;
}

std::vector<SymbolicSize> contiguous_symbolic_strides(const std::vector<SymbolicSize>& sizes) {
  std::vector<SymbolicSize> strides(sizes.size());
  uint64_t largest = 1;
  uint64_t factor = 1;
  std::string symbols;
  for (size_t dim = sizes.size(); dim-- > 0;) {
    strides[dim] = {static_cast<int64_t>(largest),
                    symbols.empty() ? "" : format("{}{}", factor, symbols)};
    const int64_t size = std::max<int64_t>(sizes[dim].value.value_or(1), 1);
    largest = checked_multiply(largest, size);
    if (sizes[dim].is_static()) {
      factor *= size;
    } else {
      symbols += "*" + sizes[dim].expression;
    }
  }
  return strides;
}

}  // namespace

std::string TypeWriter::new_symbol(bool has_bound) {
  while (true) {
    std::string name = format("{}{}", has_bound ? 's' : 'u', next_symbol_++);
    if (!given_ranges_.contains(name)) return name;
  }
}

SymbolicSize TypeWriter::as_symbol(const SymbolicSize& size, int64_t least) {
  if (!size.value) return {std::nullopt, new_symbol(false)};
  if (size.is_static()) return size;
  std::string symbol = without_constructor(size.expression);
  const auto given = given_ranges_.find(symbol);
  if (given != given_ranges_.end() && symbol.starts_with('s') && parse_integer(symbol.substr(1))) {
    least = given->second.min.value_or(least);
  } else if (symbol == "?") {
    symbol = new_symbol(true);
  } else {
    std::string& known = symbols_by_expression_[symbol];
    if (known.empty()) known = new_symbol(true);
    symbol = known;
  }
  ranges_.try_emplace(symbol, std::min(least, *size.value), *size.value);
  return {size.value, symbol};
}

std::string TypeWriter::tensor(const TensorType& type) {
  std::vector<SymbolicSize> sizes;
  sizes.reserve(type.sizes.size());
  for (const SymbolicSize& size : type.sizes) sizes.push_back(as_symbol(size, 0));
  return format(R"({{"dtype":{},"sizes":[{}],"requires_grad":false,"device":{{"type":"cpu"}},)"
                R"("strides":[{}],"storage_offset":{{"as_int":0}},"layout":{}}})",
                dtype_to_json(type.dtype, GraphDialect::ExecuTorch), join(sizes, ",", size_json),
                join(contiguous_symbolic_strides(sizes), ",", size_json), kJsonStridedLayout);
}

std::string TypeWriter::scalar(const ScalarType& type) {
  if (type.kind == ScalarType::Kind::Int) return size_json(as_symbol(type.size, -INT64_MAX));
  const bool is_bool = type.kind == ScalarType::Kind::Bool;
  return size_json({std::nullopt, is_bool ? format("Eq({}, 1)", new_symbol(false))
                                          : format("ToFloat({})", new_symbol(false))});
}

std::string TypeWriter::ranges() const {
  return format("{{{}}}", join(ranges_, ",", [](const auto& entry) {
                  return format(R"("{}":{{"min_val":{},"max_val":{}}})", entry.first,
                                entry.second.first, entry.second.second);
                }));
}

}  // namespace etlens
