// JSON as Python writes it, read through checked accessors.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace etlens {

/// A value inside a JsonDocument, which must outlive it. An accessor throws on the wrong type or a
/// doubled key, and names the nearest key.
class Json {
 public:
  bool is_null() const;
  bool is_bool() const;
  bool is_string() const;
  bool is_array() const;
  bool is_object() const;

  bool as_bool() const;
  int64_t as_int() const;
  double as_double() const;
  std::string_view as_string() const;

  /// Nothing for anything but a whole number that fits.
  std::optional<int64_t> to_int() const;

  /// Null counts as an empty array or object.
  std::vector<Json> items() const;
  std::vector<std::pair<std::string_view, Json>> members() const;

  /// Nothing if the key is absent or its value is null.
  std::optional<Json> find(std::string_view key) const;
  Json operator[](std::string_view key) const;

 private:
  friend class JsonDocument;
  Json(const void* value, std::string_view key) : value_(value), key_(key) {}
  void expect(bool holds, std::string_view type) const;
  [[noreturn]] void refuse_doubled(std::string_view key) const;

  const void* value_;  // Opaque, to keep the parser's large headers in one file.
  std::string_view key_;
};

/// Accepts the bare NaN and Infinity that ExecuTorch writes.
class JsonDocument {
 public:
  explicit JsonDocument(std::string_view text);
  JsonDocument(const JsonDocument&) = delete;
  JsonDocument& operator=(const JsonDocument&) = delete;
  ~JsonDocument();

  Json root() const;

 private:
  struct Parsed;
  std::unique_ptr<Parsed> parsed_;
};

}  // namespace etlens
