#include <etlens/commands/result_views.h>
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
      "# Operators\n\nThis page is the output of `etlens operators`. Those in bold also have a "
      "tuned kernel.\n";
  for (const auto& [space, names] : by_namespace) {
    text += format("\n## {}\n\n{}\n", space, join(names, ",\n"));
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
