// How views spell names and numbers. A name from a model's file can hold anything, and stays text.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <etlens/core/text.h>

namespace etlens {

/// Safe for a terminal: control characters and broken UTF-8 become visible escapes such as \x1b.
std::string printable(std::string_view text);

/// The terminal columns that printable text takes.
size_t display_width(std::string_view text);

/// Printable text cut to `width` columns, with an ellipsis where the rest was.
std::string keep_start(std::string_view text, size_t width);
std::string keep_end(std::string_view text, size_t width);

/// Printable text as lines that start with `indent` and break between words. A word that is wider
/// than `width` stays whole.
std::string wrapped(std::string_view text, size_t width, std::string_view indent = "");

/// Every digit that tells one double from another.
std::string exact_number(double number);

/// Every digit of any type of number. Empty for none.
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
