// Tables for a pull request comment, in GitHub's Markdown.
#pragma once

#include <string_view>

#include <etlens/views/table.h>

namespace etlens {

/// A code span, in which no link, mention or markup takes effect. What could end the span or a
/// table's cell becomes a visible escape.
std::string markdown_code(std::string_view text);

/// Names and paths become code spans. A column with nothing in it is left out.
std::string to_markdown(const Table& table);

}  // namespace etlens
