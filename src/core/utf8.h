#pragma once

#include <string_view>

namespace etlens {

/// The length of the well-formed UTF-8 character that `text` starts with, or zero.
size_t utf8_length(std::string_view text);

/// Of one well-formed character.
char32_t code_point(std::string_view character);

/// Whether it can reverse the direction of the text that follows.
bool is_direction_mark(char32_t code);

}  // namespace etlens
