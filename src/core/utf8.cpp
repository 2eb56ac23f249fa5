#include <bit>
#include <cstdint>

#include <etlens/core/utf8.h>

namespace etlens {

char32_t code_point(std::string_view character) {
  if (character.size() == 1) return static_cast<uint8_t>(character[0]);
  char32_t code = static_cast<uint8_t>(character[0]) & (0x7F >> character.size());
  for (const char next : character.substr(1)) code = code << 6 | (next & 0x3F);
  return code;
}

bool is_direction_mark(char32_t code) {
  return (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
}

size_t utf8_length(std::string_view text) {
  if (text.empty()) return 0;
  const size_t length = std::countl_one(static_cast<uint8_t>(text[0]));
  if (length == 0) return 1;
  if (length < 2 || length > 4 || length > text.size()) return 0;
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xC0) != 0x80) return 0;
  }
  const char32_t code = code_point(text.substr(0, length));
  const char32_t least = length == 2 ? 0x80 : length == 3 ? 0x800 : 0x10000;
  const bool is_surrogate = code >= 0xD800 && code < 0xE000;
  return code >= least && code < 0x110000 && !is_surrogate ? length : 0;
}

}  // namespace etlens
