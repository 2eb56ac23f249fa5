#include <etlens/commands/result_views.h>
#include <etlens/compiler/decompose/left_out.h>
#include <etlens/core/json_writer.h>

namespace etlens::commands {

std::string operators_markdown(const OperatorTable& table) {
  std::map<std::string, std::vector<std::string>> by_namespace;
  for (const auto& [name, op] : table.entries()) {
    const OpName parsed(name);
    const std::string short_name = format("`{}`", parsed.in_trace);
    by_namespace[std::string(parsed.space)].push_back(
        op.tuned != nullptr ? format("**{}**", short_name) : short_name);
  }
  by_namespace.erase("etlens");  // The tuned mode's own.
  std::string text =
      "# Operators\n\nThis page is the output of `etlens operators`. It lists the kernels that "
      "etlens runs, which include all that the stock runtime has. Those in bold also have a tuned "
      "kernel. The compiler writes most other operators with these, and the last section lists "
      "those that it refuses.\n";
  for (const auto& [space, names] : by_namespace) {
    text += format("\n## {}\n\n{}\n", space, join(names, ",\n"));
  }
  text += "\n## Left out\n\n| Kind | Operators | What to do |\n|---|---|---|\n";
  for (const compiler::LeftOut& group : compiler::left_out_operators()) {
    const auto quoted = [](std::string_view name) { return format("`{}`", name); };
    text += format("| {} | {} | {} |\n", group.kind, join(split(group.names, ' '), ", ", quoted),
                   group.advice);
  }
  return text;
}

std::string operators_json(const OperatorTable& table) {
  return json_document([&](JsonWriter& json) {
    json.objects("operators", table.entries(), [&](const auto& entry) {
      json.field("name", entry.first);
      json.field("signature", entry.second.signature);
      json.field("tuned", entry.second.tuned != nullptr);
    });
  });
}

}  // namespace etlens::commands
