#include <etlens/core/json_writer.h>
#include <etlens/core/text.h>
#include <etlens/views/size_view.h>

namespace etlens {
namespace {

constexpr size_t kMostWasteRows = 10;

std::string waste_section(const std::string& title, Table table, const Terminal& terminal) {
  if (table.rows.empty()) return "";
  if (const size_t count = table.rows.size(); count > kMostWasteRows) {
    table.rows.resize(kMostWasteRows);
    table.rows.push_back({{format("({})", counted(count - kMostWasteRows, "other"))}, true});
  }
  return format("\n{}\n{}", terminal.bold(title), to_text(table, terminal));
}

std::string duplicates_section(const Sizes& sizes, const Terminal& terminal) {
  Table table{{{"tensor", Column::Kind::Path}, {"each", Column::Kind::Number}, {"copies in"}}};
  for (const DuplicateWeight& weight : sizes.duplicates) {
    table.add({weight.name, byte_size(weight.bytes), join(weight.places)});
  }
  return waste_section(
      format("Stored more than once: {} to spare", byte_size(sizes.duplicate_bytes())),
      std::move(table), terminal);
}

std::string float_weights_section(const Sizes& sizes, const Terminal& terminal) {
  Table table{{{"tensor", Column::Kind::Path}, {"size", Column::Kind::Number}, {"type"}}};
  uint64_t total = 0;
  for (const FloatWeight& weight : sizes.float_weights) {
    table.add({weight.name, byte_size(weight.bytes), weight.type});
    total += weight.bytes;
  }
  return waste_section(format("Left as floats in a quantized model: {}", byte_size(total)),
                       std::move(table), terminal);
}

}  // namespace

std::string size_text(const SizeSummary& summary, const Terminal& terminal) {
  const Sizes& sizes = summary.sizes;
  using enum Column::Kind;
  Table table{{{summary.by, Path}, {"size", Number}, {"share", Number}, {"bytes", Number}}};
  const auto add = [&](const std::string& name, uint64_t bytes) {
    table.add({name, byte_size(bytes),
               percent(static_cast<double>(bytes) / static_cast<double>(sizes.file_bytes)),
               with_commas(static_cast<int64_t>(bytes))});
  };
  for (const SizeRow& row : summary.rows) add(row.name, row.bytes);
  add("total", sizes.file_bytes);
  return to_text(table, terminal) + duplicates_section(sizes, terminal) +
         float_weights_section(sizes, terminal);
}

std::string size_json(const SizeSummary& summary) {
  const Sizes& sizes = summary.sizes;
  return json_document([&](JsonWriter& json) {
    const auto name_and_bytes = [&](const auto& item) {
      json.field("name", item.name);
      json.field("bytes", item.bytes);
    };
    json.field("file_bytes", sizes.file_bytes);
    json.field("duplicate_bytes", sizes.duplicate_bytes());
    json.field("by", summary.by);
    json.objects("parts", summary.rows, name_and_bytes);
    json.objects("duplicates", sizes.duplicates, [&](const DuplicateWeight& weight) {
      name_and_bytes(weight);
      json.field("places", weight.places);
    });
    json.objects("float_weights", sizes.float_weights, [&](const FloatWeight& weight) {
      name_and_bytes(weight);
      json.field("type", weight.type);
    });
    json.field("notes", sizes.notes);
  });
}

Table size_table(const SizeSummary& summary) {
  Table table{{{"name"}, {"bytes", Column::Kind::Number}}};
  for (const SizeRow& row : summary.rows) table.add({row.name, std::to_string(row.bytes)});
  return table;
}

}  // namespace etlens
