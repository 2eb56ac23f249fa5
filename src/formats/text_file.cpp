#include <locale>

#include <etlens/core/error.h>
#include <etlens/formats/text_file.h>

namespace etlens {
namespace {

// `bytes` start with a byte-order mark.
std::string utf8_from_utf16(std::string_view bytes) {
  const size_t high = bytes.starts_with('\xFE') ? 0 : 1;
  std::u16string units;
  for (size_t i = 2; i + 1 < bytes.size(); i += 2) {
    const auto byte = [&](size_t place) { return static_cast<uint8_t>(bytes[i + place]); };
    units += static_cast<char16_t>(byte(high) << 8 | byte(1 - high));
  }
  std::u8string text(3 * units.size(), u8'\0');
  std::mbstate_t state{};
  const char16_t* units_end = units.data();
  char8_t* text_end = text.data();
  std::use_facet<std::codecvt<char16_t, char8_t, std::mbstate_t>>(std::locale::classic())
      .out(state, units.data(), units.data() + units.size(), units_end, text.data(),
           text.data() + text.size(), text_end);
  const size_t read = 2 + 2 * (units_end - units.data());
  require(read == bytes.size(), "its UTF-16 cannot be read from byte {} on", read);
  return {text.data(), text_end};
}

}  // namespace

std::string decoded_text(std::string_view bytes) {
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
  const bool is_utf16 = bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
  std::string text = is_utf16 ? utf8_from_utf16(bytes) : std::string(bytes);
  require(text.find('\0') == std::string::npos,
          "it is not text in UTF-8, nor in UTF-16 with a byte-order mark");
  return text;
}

}  // namespace etlens
