#include <etlens/views/plain_text.h>
#include <etlens/views/report/page_files.h>
#include <etlens/views/report/report.h>

namespace etlens {
namespace {

std::string html_text(std::string_view text) {
  std::string escaped;
  for (const char c : printable(text)) {
    const bool is_markup = c == '<' || c == '>' || c == '&' || c == '"';
    escaped += is_markup ? format("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  return escaped;
}

// Without its layout, and without any "<", which could end the script element that holds it.
std::string embeddable(std::string_view json) {
  std::string compact;
  compact.reserve(json.size());
  bool is_in_text = false;
  bool is_escaped = false;
  for (const char c : json) {
    if (c == '<') {
      compact += "\\u003c";
    } else if (is_in_text || (c != ' ' && c != '\n')) {
      compact += c;
    }
    if (c == '"' && !is_escaped) is_in_text = !is_in_text;
    is_escaped = c == '\\' && !is_escaped;
  }
  return compact;
}

void replace_first(std::string& page, std::string_view marker, std::string_view content) {
  const size_t at = page.find(marker);
  if (at != std::string::npos) page.replace(at, marker.size(), content);
}

}  // namespace

std::string report_html(const Overview& overview) {
  const auto& files = report_page_files();
  std::string page(files.at("page.html"));
  for (const auto& [name, content] : files) {
    replace_first(page, format(R"(<link rel="stylesheet" href="{}">)", name),
                  format("<style>\n{}</style>", content));
    replace_first(page, format(R"(<script src="{}"></script>)", name),
                  format("<script>\n{}</script>", content));
  }
  // The later marker first, so that neither is looked for in a user's text.
  replace_first(page, "{{data}}", embeddable(report_data(overview)));
  replace_first(page, "{{title}}", html_text(overview.title));
  return page;
}

}  // namespace etlens
