#include <etlens/core/error.h>
#include <etlens/formats/graph_json/graph_json.h>
#include <etlens/formats/graph_json/type_writer.h>

namespace etlens {
namespace {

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
    strides[dim] = {static_cast<int64_t>(largest)};
    // Upstream's reader would take "1*s0" for a second definition of s0, and fail.
    if (!symbols.empty()) {
      strides[dim].expression = factor == 1 ? symbols.substr(1) : format("{}{}", factor, symbols);
    }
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

void TypeWriter::size(const SymbolicSize& size) {
  if (size.is_static()) return json_.object("as_int", size.value.value_or(0));
  json_.object("as_expr", [&] {
    json_.object([&] {
      json_.field("expr_str", size.expression);
      if (size.value) json_.key("hint").object("as_int", *size.value);
    });
  });
}

void TypeWriter::tensor(const TensorType& type) {
  std::vector<SymbolicSize> sizes;
  sizes.reserve(type.sizes.size());
  for (const SymbolicSize& size : type.sizes) sizes.push_back(as_symbol(size, 0));
  const auto write = [&](const SymbolicSize& each) { size(each); };
  json_.object([&] {
    json_.field("dtype", dtype_to_json(type.dtype, GraphDialect::ExecuTorch));
    json_.array("sizes", sizes, write);
    json_.field("requires_grad", false);
    json_.key("device").object("type", "cpu");
    json_.array("strides", contiguous_symbolic_strides(sizes), write);
    json_.key("storage_offset").object("as_int", 0);
    json_.field("layout", kJsonStridedLayout);
  });
}

SymbolicSize TypeWriter::size_for(const ScalarType& type) {
  if (type.kind == ScalarType::Kind::Int) return as_symbol(type.size, -INT64_MAX);
  const bool is_bool = type.kind == ScalarType::Kind::Bool;
  return {std::nullopt, is_bool ? format("Eq({}, 1)", new_symbol(false))
                                : format("ToFloat({})", new_symbol(false))};
}

void TypeWriter::ranges() const {
  json_.object([&] {
    for (const auto& entry : ranges_) {
      json_.key(entry.first).object([&] {
        json_.field("min_val", entry.second.first);
        json_.field("max_val", entry.second.second);
      });
    }
  });
}

}  // namespace etlens
