#include <iconv.h>

#include <etlens/core/error.h>
#include <etlens/formats/text_file.h>

namespace etlens {
namespace {

// iconv takes the byte order from the mark, and drops that.
std::string utf8_from_utf16(std::string_view bytes) {
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  std::string text(2 * bytes.size(), '\0');
  char* source = const_cast<char*>(bytes.data());
  char* target = text.data();
  size_t unread = bytes.size();
  size_t room = text.size();
  iconv(converter, &source, &unread, &target, &room);
  iconv_close(converter);
  require(unread == 0, "its UTF-16 cannot be read from byte {} on", bytes.size() - unread);
  text.resize(text.size() - room);
  return text;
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
