#include <algorithm>
#include <cmath>

#include <etlens/core/text.h>
#include <etlens/ir/symbols.h>

namespace etlens::ir {

// No export has a symbol whose name starts with a question mark.
SizeExpression Symbols::unknown(Interval range, bool is_float) {
  return SizeExpression::symbol(format("?{}", unknown_count_++), range, is_float);
}

Type Symbols::unknown_number(DType dtype) {
  if (dtype == DType::Bool) return {.dtype = dtype, .number = unknown({0, 1})};
  const bool is_float = is_floating(dtype);
  return {.dtype = is_float ? DType::Float64 : DType::Int64, .number = unknown({}, is_float)};
}

void Symbols::narrow(const SizeExpression::Atom& symbol, Interval range) {
  const Interval known = range_of(symbol);
  narrowed_[symbol.text] = {std::max(known.least, range.least), std::min(known.most, range.most)};
  std::erase_if(bounds_,
                [](const auto& entry) { return entry.first.find('?') != std::string::npos; });
}

Interval Symbols::range_of(const SizeExpression::Atom& symbol) const {
  const auto found = narrowed_.find(symbol.text);
  return found != narrowed_.end() ? found->second : symbol.range;
}

void Symbols::set_example(const SizeExpression::Atom& symbol, int64_t value) {
  examples_.emplace(symbol.text, value);
}

bool Symbols::has_example(const SizeExpression::Atom& symbol) const {
  return examples_.contains(symbol.text);
}

double Symbols::example_of(const SizeExpression& x, double guess, bool guesses_all) const {
  const Interval value = x.range([&](const SizeExpression::Atom& symbol) {
    const auto example = guesses_all ? examples_.end() : examples_.find(symbol.text);
    const Interval range = range_of(symbol);
    const double point = example != examples_.end()
                             ? static_cast<double>(example->second)
                             : std::max(range.least, std::min(guess, range.most));
    return Interval{point, point};
  });
  return std::isfinite(value.most) ? value.most : guess;
}

std::optional<int64_t> Symbols::upper_bound(const SizeExpression& x) const {
  if (x.constant()) return x.constant();
  const std::string text = x.text();
  if (const auto known = bounds_.find(text); known != bounds_.end()) return known->second;
  const double bound = x.upper_bound([&](const auto& symbol) { return range_of(symbol); });
  if (!(std::abs(bound) < 0x1p53)) return std::nullopt;
  return bounds_[text] = static_cast<int64_t>(std::ceil(bound));
}

}  // namespace etlens::ir
