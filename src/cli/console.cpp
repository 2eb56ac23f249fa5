#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include <etlens/cli/console.h>
#include <etlens/cli/progress_line.h>
#include <etlens/core/error.h>
#include <etlens/core/os/terminal.h>
#include <etlens/core/output_group.h>
#include <etlens/views/plain_text.h>

namespace etlens::cli {
namespace {

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool takes_color(std::FILE* stream) {
  return os::is_terminal(stream) && environment("NO_COLOR").empty() &&
         environment("TERM") != "dumb";
}

void print_labelled(const std::string& label, std::string_view message) {
  const Terminal terminal{.has_color = takes_color(stderr)};
  const auto clear_line = ProgressLine::make_way();
  std::fputs(format("{} {}\n", terminal.bold(label), printable(message)).c_str(), stderr);
}

}  // namespace

Terminal output_terminal() {
  Terminal terminal{.has_color = takes_color(stdout)};
  if (const int64_t columns = parse_integer(environment("COLUMNS")).value_or(0); columns > 0) {
    terminal.width = columns;
  } else if (const std::optional<size_t> width = os::terminal_width(stdout)) {
    terminal.width = *width;
  }
  return terminal;
}

void print(std::string_view text) {
  finish_progress();
  std::FILE* stream = is_standard_output_taken() ? stderr : stdout;
  if (std::fwrite(text.data(), 1, text.size(), stream) != text.size() || std::fflush(stream) != 0) {
    throw Error(format("cannot write the result: {}", std::strerror(errno)),
                "Make room, or send it elsewhere", "standard output");
  }
}

void print_delimited(const Table& table, std::string_view format) {
  print(to_delimited(table, format == "csv" ? ',' : '\t'));
}

void print_note(std::string_view message) { print_labelled("note:", message); }
void print_warning(std::string_view message) { print_labelled("warning:", message); }
void print_error(std::string_view message) { print_labelled("error:", message); }

}  // namespace etlens::cli
