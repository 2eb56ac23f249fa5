// Amounts as people write them: "4096", "12MB", "1.5 MiB", "20ms".
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace etlens {

struct Quantity {
  double amount = 0;  // Finite, and not negative.
  std::string unit;   // In lower case. May be empty.

  /// Nothing unless the unit is one of bytes, or there is none.
  std::optional<double> bytes() const;
};

std::optional<Quantity> parse_quantity(std::string_view text);

}  // namespace etlens
