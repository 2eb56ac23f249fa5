#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <etlens/core/dims.h>

namespace etlens {

enum class JsonStyle {
  /// For people and for strict parsers. Non-finite numbers are the strings "NaN", "Infinity" and
  /// "-Infinity", and broken UTF-8 is replaced. Objects take a line per key.
  Report,
  CompactReport,  ///< On one line, without spaces.
  /// As Python's `json.dumps` writes: one line, a bare NaN, and 1.0 for a whole float. Text keeps
  /// its bytes, so that a name still matches its other uses in a file.
  Python,
  Compact,  ///< `Python`, without spaces.
};

class JsonWriter {
 public:
  explicit JsonWriter(JsonStyle style) : style_(style) {}

  /// `write_members()` calls `field` or `key`.
  template <class WriteMembers>
  void object(WriteMembers write_members) {
    open('{');
    write_members();
    close('}');
  }

  /// `write_items()` writes the values.
  template <class WriteItems>
  void array(WriteItems write_items) {
    open('[');
    write_items();
    close(']');
  }

  JsonWriter& key(std::string_view name);

  template <class T>
  void field(std::string_view name, const T& content) {
    key(name).value(content);
  }

  /// An object with the one member `name`.
  template <class T>
  void object(std::string_view name, const T& content) {
    object([&] { field(name, content); });
  }

  /// Null for the empty text, which stands for unknown.
  void text_or_null(std::string_view name, std::string_view text) {
    field(name, text.empty() ? std::nullopt : std::optional(text));
  }

  /// `item` is a pointer or an optional, whose fields `write_members(*item)` writes.
  template <class Nullable, class WriteMembers>
  void object_or_null(std::string_view name, const Nullable& item, WriteMembers write_members) {
    if (!item) return field(name, std::nullopt);
    key(name).object([&] { write_members(*item); });
  }

  /// An array in which `write_item(item)` writes one value for each item.
  template <class Range, class WriteItem>
  void array(const Range& items, WriteItem write_item) {
    array([&] {
      for (const auto& item : items) write_item(item);
    });
  }

  template <class Range, class WriteItem>
  void array(std::string_view name, const Range& items, WriteItem write_item) {
    key(name).array(items, write_item);
  }

  /// An array under `name` of an object per item, whose fields `write_members(item)` writes.
  template <class Range, class WriteMembers>
  void objects(std::string_view name, const Range& items, WriteMembers write_members) {
    array(name, items, [&](const auto& item) { object([&] { write_members(item); }); });
  }

  void value(std::nullopt_t) { literal("null"); }
  void value(std::same_as<bool> auto flag) { literal(flag ? "true" : "false"); }
  void value(double number);
  void value(std::string_view text);
  void value(const Dims& dims) { value(std::vector<int64_t>(dims.begin(), dims.end())); }
  void value(const std::invocable auto& write_value) { write_value(); }

  template <std::integral T>
  requires(!std::same_as<T, bool>) void value(T number) { literal(std::to_string(number)); }

  template <class T>
  void value(const std::optional<T>& content) {
    content ? value(*content) : value(std::nullopt);
  }

  template <class T>
  void value(const std::vector<T>& items) {
    array(items, [&](const T& item) { value(item); });
  }

  /// The document. A report ends with a newline.
  std::string finish() &&;

 private:
  struct Scope {
    bool is_empty = true;
    bool has_lines = false;
  };

  bool is_strict() const {
    return style_ == JsonStyle::Report || style_ == JsonStyle::CompactReport;
  }
  bool has_spaces() const { return style_ == JsonStyle::Report || style_ == JsonStyle::Python; }
  void open(char bracket);
  void close(char bracket);
  void literal(std::string_view text);
  void begin_item(bool on_new_line);
  void quote(std::string_view text);

  JsonStyle style_;
  std::string out_;
  std::vector<Scope> scopes_;
  bool follows_key_ = false;
};

/// The one value that `write_value(json)` writes.
template <class WriteValue>
std::string json_text(JsonStyle style, WriteValue write_value) {
  JsonWriter json(style);
  write_value(json);
  return std::move(json).finish();
}

/// A report that is one object, whose fields `write_members(json)` writes.
template <class WriteMembers>
std::string json_document(WriteMembers write_members) {
  return json_text(JsonStyle::Report,
                   [&](JsonWriter& json) { json.object([&] { write_members(json); }); });
}

}  // namespace etlens
