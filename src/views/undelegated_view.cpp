#include <algorithm>
#include <cctype>
#include <functional>
#include <map>

#include <etlens/views/undelegated_view.h>

namespace etlens {
namespace {

using Operators = std::vector<const UndelegatedOperator*>;

// The operators that have each key, in the order in which the keys first occur.
template <class KeyOf>
std::vector<Operators> grouped_by(const Operators& operators, const KeyOf& key_of) {
  std::vector<Operators> groups;
  std::map<std::string, size_t> indices;
  for (const UndelegatedOperator* op : operators) {
    const auto [entry, is_new] = indices.try_emplace(std::string(key_of(*op)), groups.size());
    (is_new ? groups.emplace_back() : groups[entry->second]).push_back(op);
  }
  return groups;
}

// "layers.*.conv*" for "layers.11.conv2".
std::string module_pattern(const UndelegatedOperator& op) {
  std::string pattern;
  for (const unsigned char c : op.module) {
    if (std::isdigit(c) == 0) {
      pattern += static_cast<char>(c);
    } else if (!pattern.ends_with('*')) {
      pattern += '*';
    }
  }
  return pattern;
}

std::string modules_cell(const Operators& row) {
  const std::string& first = row.front()->module;
  if (std::ranges::any_of(row, [&](const auto* op) { return op->module != first; })) {
    return module_pattern(*row.front());
  }
  return first.empty() ? "(top level)" : first;
}

// "arange, index_put (24)".
std::string operators_cell(const Operators& row) {
  constexpr size_t kMostNames = 4;
  const auto name_of = [](const UndelegatedOperator& op) { return OpName(op.op).base; };
  std::vector<Operators> kinds = grouped_by(row, name_of);
  const size_t unlisted = kinds.size() - std::min(kinds.size(), kMostNames);
  kinds.resize(kinds.size() - unlisted);
  const std::string listed = join(kinds, ", ", [&](const Operators& kind) {
    const std::string name(name_of(*kind.front()));
    return kind.size() > 1 ? format("{} ({})", name, kind.size()) : name;
  });
  return unlisted > 0 ? format("{} and {} more", listed, unlisted) : listed;
}

std::string rows_text(const Operators& operators, const Terminal& terminal) {
  constexpr size_t kMostRows = 6;
  const std::vector<Operators> rows = grouped_by(operators, module_pattern);
  std::string text;
  size_t unlisted = operators.size();
  for (const Operators& row : std::span(rows).first(std::min(rows.size(), kMostRows))) {
    const std::string& source = row.front()->source;
    text += printable(format("    {}: {}", modules_cell(row), operators_cell(row)));
    text += (source.empty() ? "" : terminal.dim(printable(" at " + source))) + "\n";
    unlisted -= row.size();
  }
  if (unlisted > 0) text += format("    and {} more, which --format json lists\n", unlisted);
  return text;
}

}  // namespace

std::string undelegated_text(std::string_view method,
                             std::span<const UndelegatedOperator> operators,
                             const Terminal& terminal) {
  if (operators.empty()) return {};
  Operators all;
  all.reserve(operators.size());
  for (const UndelegatedOperator& op : operators) all.push_back(&op);
  std::string text = terminal.bold(
      printable(format("Not delegated in {}: {}", method, counted(all.size(), "operator"))));
  text += "\n";
  for (const Operators& group : grouped_by(all, std::mem_fn(&UndelegatedOperator::reason))) {
    text +=
        format("  Because {}:\n{}", printable(group.front()->reason), rows_text(group, terminal));
  }
  return text;
}

void write_undelegated_fields(JsonWriter& json, const UndelegatedOperator& op) {
  json.field("op", op.op);
  json.field("node", op.node);
  json.field("module", op.module);
  json.text_or_null("source", op.source);
  json.field("reason", op.reason);
}

}  // namespace etlens
