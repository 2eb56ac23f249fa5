// Formatting, and the few ways in which messages spell counts and lists.
#pragma once

#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/core.h>

namespace etlens {

/// fmt 9 has only the conversion, which fmt 12 deprecates.
template <class Pattern>
fmt::string_view text_of_pattern(const Pattern& pattern) {
  if constexpr (requires { pattern.get(); }) {
    return pattern.get();
  } else {
    return pattern;
  }
}

/// `fmt::vformat`, whose header is slow to compile.
std::string formatted(fmt::string_view pattern, fmt::format_args args);

/// `fmt::format`. It is an object, since a call to a function would also find `std::format`.
inline constexpr struct Format {
  template <class... Args>
  std::string operator()(fmt::format_string<Args...> pattern, Args&&... args) const {
    return formatted(text_of_pattern(pattern), fmt::make_format_args(args...));
  }
} format;

/// "1,048,576".
std::string with_commas(int64_t number);

/// "1 run", "1,000 runs". The noun must take a plain "s".
std::string counted(size_t count, std::string_view noun);

/// "512 B", "1.5 KiB", "1.1 GiB".
std::string byte_size(uint64_t bytes);

/// The whole of `text` as a decimal integer.
std::optional<int64_t> parse_integer(std::string_view text);

/// Reads a number such as "1.5e3" or "inf" off the front of `text`, whatever the locale.
std::optional<double> take_real(std::string_view& text);

/// The whole of `text` as such a number.
std::optional<double> parse_real(std::string_view text);

/// Without the spaces at either end.
std::string_view trimmed(std::string_view text);

/// With A to Z replaced by a to z. Other bytes stay, so UTF-8 is still valid.
std::string lower_case(std::string_view text);

/// Views into `text`. Empty pieces are kept.
std::vector<std::string_view> split(std::string_view text, char separator);

template <class Range, class ToText>
std::string join(const Range& items, std::string_view separator, ToText to_text) {
  std::string text;
  bool first = true;
  for (const auto& item : items) {
    if (!first) text += separator;
    text += to_text(item);
    first = false;
  }
  return text;
}

template <class Range>
std::string join(const Range& items, std::string_view separator = ", ") {
  using Item = std::iter_value_t<decltype(std::begin(items))>;  // Not a vector<bool>'s proxy.
  return join(items, separator, [](const Item& item) { return format("{}", item); });
}

}  // namespace etlens
