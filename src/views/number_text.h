// The ways in which views spell and round numbers.
#pragma once

#include <optional>
#include <string>

#include <etlens/core/text.h>

namespace etlens {

/// Every digit that tells one double from another.
std::string exact_number(double number);

/// Likewise, for any type of number, and empty for none.
template <class Number>
std::string exact_or_blank(const std::optional<Number>& number) {
  return number ? format("{}", *number) : "";
}

/// About four significant digits, with no exponent for sizes that people meet.
std::string short_number(double number);

/// 0.253 as "25.3%".
std::string percent(double fraction);

/// To that many significant digits, so that `exact_number` gives no more.
double rounded_to_digits(double number, int digits);

}  // namespace etlens
