// Names in a model's files can hold anything. These keep them text, whatever the output.
#pragma once

#include <string>
#include <string_view>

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

}  // namespace etlens
