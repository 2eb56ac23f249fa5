#include <algorithm>
#include <array>
#include <cmath>

#include <etlens/core/text.h>
#include <etlens/core/utf8.h>
#include <etlens/views/plain_text.h>

namespace etlens {
namespace {

constexpr std::string_view kEllipsis = "…";

// Both ranges of control characters, C0 and C1, and the marks.
bool is_control(char32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || is_direction_mark(code);
}

size_t columns_of(char32_t code) {
  if (code >= 0x300 && code < 0x370) return 0;
  const bool is_wide = (code >= 0x1100 && code < 0x1160) || (code >= 0x2E80 && code < 0xD7A4) ||
                       (code >= 0xF900 && code < 0xFB00) || (code >= 0xFF00 && code < 0xFF61) ||
                       (code >= 0x1F300 && code < 0x40000);
  return is_wide ? 2 : 1;
}

std::string_view first_character(std::string_view text) {
  return text.substr(0, std::max<size_t>(utf8_length(text), 1));
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::string_view character = first_character(text);
    if (utf8_length(text) > 0 && !is_control(code_point(character))) {
      result += character;
    } else {
      for (const char byte : character) result += format("\\x{:02x}", static_cast<uint8_t>(byte));
    }
    text.remove_prefix(character.size());
  }
  return result;
}

size_t display_width(std::string_view text) {
  size_t width = 0;
  for (; !text.empty(); text.remove_prefix(first_character(text).size())) {
    width += columns_of(code_point(first_character(text)));
  }
  return width;
}

std::string keep_start(std::string_view text, size_t width) {
  if (display_width(text) <= width) return std::string(text);
  size_t end = 0;
  for (size_t used = 1;; end += first_character(text.substr(end)).size()) {
    used += display_width(first_character(text.substr(end)));
    if (used > width) break;
  }
  return format("{}{}", text.substr(0, end), kEllipsis);
}

std::string keep_end(std::string_view text, size_t width) {
  size_t remaining = display_width(text);
  if (remaining <= width) return std::string(text);
  for (; !text.empty() && remaining >= width; text.remove_prefix(first_character(text).size())) {
    remaining -= display_width(first_character(text));
  }
  return format("{}{}", kEllipsis, text);
}

std::string wrapped(std::string_view text, size_t width, std::string_view indent) {
  std::string lines(indent);
  size_t used = indent.size();
  for (const std::string_view word : split(text, ' ')) {
    const size_t word_width = display_width(word);
    if (used > indent.size()) {
      const bool fits = used + 1 + word_width <= width;
      lines += fits ? " " : format("\n{}", indent);
      used = fits ? used + 1 : indent.size();
    }
    lines += word;
    used += word_width;
  }
  return lines;
}

std::string exact_number(double number) { return format("{}", number); }

std::string short_number(double number) {
  const double size = std::abs(number);
  if (!(size >= 1e-5 && size < 1e15)) return format("{:.4g}", number);
  if (size >= 1000) return with_commas(std::llround(number));
  return format("{:.{}f}", number, 3 - static_cast<int>(std::floor(std::log10(size))));
}

std::string percent(double fraction) { return format("{:.1f}%", 100 * fraction); }

double rounded_to_digits(double number, int digits) {
  return parse_real(format("{:.{}g}", number, digits)).value_or(number);
}

}  // namespace etlens
