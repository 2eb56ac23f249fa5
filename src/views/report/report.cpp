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
  // A "<" could end the script element that holds the data.
  const std::string data = join(split(report_data(overview), '<'), "\\u003c");
  // The later marker first, so that neither is looked for in a user's text.
  replace_first(page, "{{data}}", data);
  replace_first(page, "{{title}}", html_text(overview.title));
  return page;
}

}  // namespace etlens
