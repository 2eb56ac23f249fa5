#include <algorithm>
#include <string>

#include <rapidjson/document.h>
#include <rapidjson/error/en.h>

#include <etlens/core/error.h>
#include <etlens/formats/json.h>

namespace etlens {
namespace {

const rapidjson::Value& json_value(const void* value) {
  return *static_cast<const rapidjson::Value*>(value);
}

std::string_view json_chars(const rapidjson::Value& value) {
  return {value.GetString(), value.GetStringLength()};
}

}  // namespace

struct JsonDocument::Parsed {
  std::string text;  // Parsed in place: the document's strings point into it.
  rapidjson::Document document;
};

JsonDocument::JsonDocument(std::string_view text) : parsed_(std::make_unique<Parsed>()) {
  // Iterative parsing keeps deep nesting off the call stack.
  constexpr unsigned kFlags = rapidjson::kParseNanAndInfFlag | rapidjson::kParseFullPrecisionFlag |
                              rapidjson::kParseIterativeFlag;
  parsed_->text = text;
  rapidjson::Document& document = parsed_->document;
  if (document.ParseInsitu<kFlags>(parsed_->text.data()).HasParseError()) {
    std::string_view cause = rapidjson::GetParseError_En(document.GetParseError());
    cause.remove_suffix(1);
    const size_t offset = document.GetErrorOffset();
    const auto line = 1 + std::ranges::count(text.substr(0, offset), '\n');
    fail("its JSON is damaged at byte {}{} ({})", offset,
         line > 1 ? format(", in line {}", line) : "", cause);
  }
}

JsonDocument::~JsonDocument() = default;

Json JsonDocument::root() const {
  return {static_cast<const rapidjson::Value*>(&parsed_->document), "the top level"};
}

void Json::expect(bool holds, std::string_view type) const {
  require(holds, "its JSON should have {} at {}", type, key_);
}

void Json::refuse_doubled(std::string_view key) const {
  fail("its JSON has the key {} twice in {}", key, key_);
}

bool Json::is_null() const { return json_value(value_).IsNull(); }
bool Json::is_bool() const { return json_value(value_).IsBool(); }
bool Json::is_string() const { return json_value(value_).IsString(); }
bool Json::is_array() const { return json_value(value_).IsArray(); }
bool Json::is_object() const { return json_value(value_).IsObject(); }

bool Json::as_bool() const {
  expect(json_value(value_).IsBool(), "true or false");
  return json_value(value_).GetBool();
}

std::optional<int64_t> Json::to_int() const {
  if (!json_value(value_).IsInt64()) return std::nullopt;
  return json_value(value_).GetInt64();
}

int64_t Json::as_int() const {
  expect(json_value(value_).IsInt64(), "an integer");
  return json_value(value_).GetInt64();
}

double Json::as_double() const {
  expect(json_value(value_).IsNumber(), "a number");
  return json_value(value_).GetDouble();
}

std::string_view Json::as_string() const {
  expect(is_string(), "a string");
  return json_chars(json_value(value_));
}

std::vector<Json> Json::items() const {
  std::vector<Json> result;
  if (is_null()) return result;
  expect(is_array(), "an array");
  result.reserve(json_value(value_).Size());
  for (const auto& item : json_value(value_).GetArray()) result.push_back({&item, key_});
  return result;
}

std::vector<std::pair<std::string_view, Json>> Json::members() const {
  std::vector<std::pair<std::string_view, Json>> result;
  if (is_null()) return result;
  expect(is_object(), "an object");
  result.reserve(json_value(value_).MemberCount());
  for (const auto& member : json_value(value_).GetObject()) {
    result.emplace_back(json_chars(member.name), Json(&member.value, json_chars(member.name)));
  }
  if (result.size() < 2) return result;
  std::vector<std::string_view> keys(result.size());
  std::ranges::transform(result, keys.begin(), [](const auto& member) { return member.first; });
  std::ranges::sort(keys);
  const auto doubled = std::ranges::adjacent_find(keys);
  if (doubled != keys.end()) refuse_doubled(*doubled);
  return result;
}

std::optional<Json> Json::find(std::string_view key) const {
  expect(is_object(), "an object");
  std::optional<Json> found;
  for (const auto& member : json_value(value_).GetObject()) {
    if (json_chars(member.name) != key) continue;
    if (found) refuse_doubled(key);
    found = Json(&member.value, json_chars(member.name));
  }
  return found && !found->is_null() ? found : std::nullopt;
}

Json Json::operator[](std::string_view key) const {
  const std::optional<Json> member = find(key);
  require(member.has_value(), "its JSON lacks the key {} in {}", key, key_);
  return *member;
}

}  // namespace etlens
