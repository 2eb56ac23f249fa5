#include <array>
#include <iterator>

#include <etlens/core/json_writer.h>
#include <etlens/trace/labels.h>
#include <etlens/views/event_log_view.h>
#include <etlens/views/table.h>

namespace etlens {
namespace {

constexpr std::array<std::string_view, 10> kKindColumns = {
    "trace", "method", "shapes", "event", "layer", "op", "backend", "module", "source", "unit"};
constexpr std::array<std::string_view, 4> kNumberColumns = {"instruction", "call", "start_ticks",
                                                            "duration"};

// The labels, and then kKindColumns. What is unknown is empty.
std::vector<std::string> texts_of_kind(const EventKind& kind, const Trace& trace,
                                       const std::vector<std::string>& label_keys) {
  std::vector<std::string> texts;
  texts.reserve(label_keys.size() + kKindColumns.size());
  for (const std::string& key : label_keys) texts.emplace_back(label_of(trace.labels, key));
  texts.insert(texts.end(), {trace.file.name, kind.block->method, kind.block->shapes,
                             kind.event->merged.name, kind.layer, kind.event->attribution.op,
                             kind.event->attribution.backend, kind.place->module.value_or(""),
                             kind.place->source.location(), std::string(kind.unit)});
  return texts;
}

std::vector<std::string> text_columns(const std::vector<std::string>& label_keys) {
  std::vector<std::string> titles = label_columns(label_keys);
  titles.insert(titles.end(), kKindColumns.begin(), kKindColumns.end());
  return titles;
}

std::optional<int32_t> instruction_of_kind(const EventKind& kind) {
  const Site& site = kind.event->merged.site;
  return site.in_instruction() ? std::optional(site.instruction) : std::nullopt;
}

std::string delimited_texts(const std::vector<std::string>& texts, char separator) {
  return join(texts, {&separator, 1}, [&](const std::string& text) {
    return delimited_cell(text, Column::Kind::Name, separator);
  });
}

}  // namespace

std::vector<std::string> label_columns(const std::vector<std::string>& keys) {
  std::vector<Column> own;
  own.reserve(kKindColumns.size() + kNumberColumns.size());
  for (const std::string_view title : kKindColumns) own.push_back({std::string(title)});
  for (const std::string_view title : kNumberColumns) own.push_back({std::string(title)});
  return distinct_titles(keys, own);
}

std::string EventRows::header() const {
  std::vector<std::string> titles = text_columns(label_keys_);
  titles.insert(titles.end(), kNumberColumns.begin(), kNumberColumns.end());
  return delimited_texts(titles, separator_) + "\n";
}

std::string EventRows::of(const EventLog& log) const {
  std::vector<std::string> starts;
  starts.reserve(log.kinds.size());
  for (const EventKind& kind : log.kinds) {
    starts.push_back(format(
        "{0}{2}{1}{2}", delimited_texts(texts_of_kind(kind, *log.trace, label_keys_), separator_),
        exact_or_blank(instruction_of_kind(kind)), separator_));
  }
  std::string text;
  for (const Occurrence& each : log.occurrences) {
    text += starts[each.kind];
    if (each.call >= 0) text += std::to_string(each.call);
    fmt::format_to(std::back_inserter(text), "{2}{0}{2}{1}\n", each.start, each.duration,
                   separator_);
  }
  return text;
}

std::string event_kinds_json(const EventLog& log, const std::vector<std::string>& label_keys) {
  std::vector<std::vector<std::string>> rows;
  rows.reserve(log.kinds.size());
  for (const EventKind& kind : log.kinds)
    rows.push_back(texts_of_kind(kind, *log.trace, label_keys));
  const std::vector<std::string> titles = text_columns(label_keys);
  JsonWriter json(JsonStyle::CompactReport);
  json.object([&] {
    for (size_t i = 0; i < titles.size(); ++i) {
      json.array(titles[i], rows, [&](const std::vector<std::string>& row) {
        row[i].empty() ? json.value(std::nullopt) : json.value(row[i]);
      });
    }
    json.array("instruction", log.kinds,
               [&](const EventKind& kind) { json.value(instruction_of_kind(kind)); });
  });
  return std::move(json).finish();
}

}  // namespace etlens
