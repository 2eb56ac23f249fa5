#include <cmath>
#include <map>

#include <etlens/core/quantity.h>
#include <etlens/core/text.h>

namespace etlens {

std::optional<double> Quantity::bytes() const {
  static const std::map<std::string_view, double> kUnits = {
      {"", 1},     {"b", 1},         {"kb", 1e3},      {"mb", 1e6},
      {"gb", 1e9}, {"kib", 1 << 10}, {"mib", 1 << 20}, {"gib", 1 << 30}};
  const auto found = kUnits.find(unit);
  return found != kUnits.end() ? std::optional(amount * found->second) : std::nullopt;
}

std::optional<Quantity> parse_quantity(std::string_view text) {
  const std::optional<double> amount = take_real(text);
  if (!amount || !std::isfinite(*amount) || std::signbit(*amount)) return {};
  return Quantity{*amount, lower_case(trimmed(text))};
}

}  // namespace etlens
