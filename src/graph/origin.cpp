#include <optional>

#include <etlens/core/text.h>
#include <etlens/graph/origin.h>

namespace etlens {
namespace {

constexpr size_t kNotFound = std::string_view::npos;

enum class Author { Nobody, Torch, Library, User };

struct StackFrame {
  std::string_view file;
  int64_t line = 0;
  Author author = Author::Nobody;
};

std::string_view without_indent(std::string_view line) {
  return line.substr(std::min(line.find_first_not_of(' '), line.size()));
}

// Generated code has names like <eval_with_key>.60. Other bracketed names, such as <stdin> and a
// notebook's cells, are the user's.
bool is_generated(std::string_view file) {
  return file.starts_with("<eval_with_key>") || file.starts_with("<frozen ");
}

// Reads `File "model.py", line 12, in forward`.
std::optional<StackFrame> parse_stack_frame(std::string_view line) {
  constexpr std::string_view kOpening = "File \"";
  constexpr std::string_view kMiddle = "\", line ";
  if (!line.starts_with(kOpening)) return {};
  const size_t middle = line.find(kMiddle, kOpening.size());
  if (middle == kNotFound) return {};
  const std::string_view rest = line.substr(middle + kMiddle.size());

  StackFrame frame{.file = line.substr(kOpening.size(), middle - kOpening.size()),
                   .line = parse_integer(rest.substr(0, rest.find(','))).value_or(0)};
  frame.author = is_generated(frame.file) ? Author::Nobody : Author::User;
  if (frame.file.starts_with("torch/")) frame.author = Author::Torch;
  for (const std::string_view folder : {"site-packages", "dist-packages"}) {
    const size_t at = frame.file.find(folder);
    if (at == kNotFound || frame.file.find_first_of("/\\", at) != at + folder.size()) continue;
    frame.file.remove_prefix(at + folder.size() + 1);
    const std::string_view package = frame.file.substr(0, frame.file.find_first_of("/\\"));
    frame.author = package == "torch" || package == "executorch" ? Author::Torch : Author::Library;
  }
  return frame;
}

}  // namespace

std::string SourceLine::location() const {
  return file.empty() ? std::string() : format("{}:{}", file, line);
}

std::string_view Origin::module() const {
  return modules.empty() ? std::string_view() : modules.back().path;
}

SourceLine Origin::source() const {
  const std::vector<std::string_view> lines = split(stack_trace, '\n');
  StackFrame best;
  std::string_view text;
  for (size_t i = lines.size(); i-- > 0 && best.author != Author::User;) {
    const auto frame = parse_stack_frame(without_indent(lines[i]));
    if (!frame || frame->author <= best.author) continue;
    best = *frame;
    text = i + 1 < lines.size() ? without_indent(lines[i + 1]) : std::string_view();
    if (parse_stack_frame(text)) text = {};
  }
  return {std::string(best.file), best.line, std::string(text)};
}

bool is_within_module(std::string_view path, std::string_view ancestor) {
  return ancestor.empty() || (path.starts_with(ancestor) &&
                              (path.size() == ancestor.size() || path[ancestor.size()] == '.'));
}

std::string_view common_module(std::string_view a, std::string_view b) {
  while (!is_within_module(b, a)) {
    const size_t dot = a.rfind('.');
    a = a.substr(0, dot == kNotFound ? 0 : dot);
  }
  return a;
}

}  // namespace etlens
