#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include <etlens/core/json_writer.h>
#include <etlens/core/text.h>
#include <etlens/core/utf8.h>

namespace etlens {
namespace {

// `character` is anything but plain ASCII, and empty for a broken one.
void append_for_report(std::string& out, std::string_view character) {
  constexpr char32_t kReplacement = 0xFFFD;
  constexpr char32_t kFirstLatinLetter = 0xC0;  // Both ranges of control characters lie below.
  const char32_t code = character.empty() ? kReplacement : code_point(character);
  if (code == '"' || code == '\\') {
    out.append({'\\', character[0]});
  } else if (character.empty() || code < kFirstLatinLetter || is_direction_mark(code)) {
    out += format("\\u{:04x}", static_cast<uint32_t>(code));
  } else {
    out += character;
  }
}

void append_for_python(std::string& out, char byte) {
  if (byte == '"' || byte == '\\') out += '\\';
  if (static_cast<uint8_t>(byte) >= ' ') {
    out += byte;
  } else {
    out += byte == '\n' ? "\\n" : format("\\u{:04x}", int{byte});
  }
}

}  // namespace

void JsonWriter::begin_item(bool on_new_line) {
  if (std::exchange(follows_key_, false) || scopes_.empty()) return;
  Scope& scope = scopes_.back();
  on_new_line &= style_ == JsonStyle::Report;
  if (!std::exchange(scope.is_empty, false)) {
    out_ += ',';
    if (!on_new_line && has_spaces()) out_ += ' ';
  }
  if (!on_new_line) return;
  scope.has_lines = true;
  out_.append(1, '\n').append(2 * scopes_.size(), ' ');
}

void JsonWriter::open(char bracket) {
  begin_item(/*on_new_line=*/bracket == '{');
  out_ += bracket;
  scopes_.emplace_back();
}

void JsonWriter::close(char bracket) {
  const bool has_lines = scopes_.back().has_lines;
  scopes_.pop_back();
  if (has_lines) out_.append(1, '\n').append(2 * scopes_.size(), ' ');
  out_ += bracket;
}

void JsonWriter::literal(std::string_view text) {
  begin_item(/*on_new_line=*/false);
  out_ += text;
}

void JsonWriter::quote(std::string_view text) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  out_ += '"';
  while (!text.empty()) {
    const size_t plain = std::find_if_not(text.begin(), text.end(), is_plain) - text.begin();
    out_ += text.substr(0, plain);
    text.remove_prefix(plain);
    if (text.empty()) break;
    const size_t length = is_strict() ? utf8_length(text) : 1;
    is_strict() ? append_for_report(out_, text.substr(0, length))
                : append_for_python(out_, text[0]);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  out_ += '"';
}

JsonWriter& JsonWriter::key(std::string_view name) {
  begin_item(/*on_new_line=*/true);
  quote(name);
  out_ += ':';
  if (has_spaces()) out_ += ' ';
  follows_key_ = true;
  return *this;
}

void JsonWriter::value(double number) {
  if (!std::isfinite(number)) {
    const char* name = std::isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity";
    return is_strict() ? value(name) : literal(name);
  }
  std::array<char, 32> digits{};
  const std::string_view text(digits.data(),
                              std::to_chars(digits.begin(), digits.end(), number).ptr);
  literal(text);
  if (!is_strict() && text.find_first_of(".e") == text.npos) out_ += ".0";
}

void JsonWriter::value(std::string_view text) {
  begin_item(/*on_new_line=*/false);
  quote(text);
}

std::string JsonWriter::finish() && {
  if (style_ == JsonStyle::Report) out_ += '\n';
  return std::move(out_);
}

}  // namespace etlens
