#include "ops/cases.h"

#include <charconv>
#include <filesystem>

#include <etlens/core/overloaded.h>
#include <etlens/formats/json.h>
#include <etlens/formats/zip/zip.h>

namespace etlens {
namespace {

std::vector<int64_t> read_integers(const Json& json) {
  std::vector<int64_t> integers;
  for (const Json& item : json.items()) integers.push_back(item.as_int());
  return integers;
}

Tensor read_tensor(const Json& json) {
  const std::string_view hex = json["hex"].as_string();
  std::vector<uint8_t> bytes(hex.size() / 2);
  for (size_t i = 0; i < bytes.size(); ++i) {
    std::from_chars(hex.data() + 2 * i, hex.data() + 2 * i + 2, bytes[i], 16);
  }
  const Dims sizes = Dims::of(read_integers(json["sizes"]));
  const std::optional<Json> strides = json.find("strides");
  return Tensor::view(dtype_from_code(json["dtype"].as_int()), sizes,
                      strides ? Dims::of(read_integers(*strides)) : contiguous_strides(sizes),
                      Bytes::copy_of(bytes.data(), bytes.size()));
}

Value read_value(const Json& json) {
  if (json.is_null()) return None();
  if (json.is_string()) return std::string(json.as_string());
  if (!json.is_object()) return json.as_int();
  if (const auto flag = json.find("flag")) return flag->as_bool();
  if (const auto real = json.find("real")) return std::stod(std::string(real->as_string()));
  return read_tensor(json);
}

Operand read_operand(const Json& json) {
  if (json.is_array()) return read_integers(json);
  if (json.is_object() && json.find("reals")) {
    std::vector<double> reals;
    for (const Json& item : json["reals"].items()) reals.push_back(item.as_double());
    return reals;
  }
  if (json.is_object() && json.find("tensors")) {
    std::vector<std::optional<Tensor>> tensors;
    for (const Json& item : json["tensors"].items()) tensors.push_back(as_tensor(read_value(item)));
    return tensors;
  }
  return std::visit([](const auto& value) { return Operand(value); }, read_value(json));
}

Case read_case(const Json& json) {
  Case read;
  for (const Json& item : json["arguments"].items()) read.operands.push_back(read_operand(item));
  if (const auto refusal = json.find("raises")) {
    read.refusal = refusal->as_string();
    return read;
  }
  for (const Json& item : json["results"].items()) read.results.push_back(read_value(item));
  read.result_count = json["result_count"].as_int();
  read.give_dtypes = json["give_dtypes"].as_bool();
  read.compare_values = json["compare_values"].as_bool();
  read.shape_from_values = json["shape_from_values"].as_bool();
  return read;
}

void read_operator(const Json& json, RecordedOperator& op) {
  op.schema = json["schema"].as_string();
  op.graph_overload = json["graph_overload"].as_string();
  op.parameters.clear();  // An operator may have cases in several families.
  for (const Json& item : json["parameters"].items()) {
    op.parameters.push_back({std::string(item["name"].as_string()),
                             std::string(item["default"].as_string()),
                             item["is_mutated"].as_bool()});
  }
  for (const Json& item : json["cases"].items()) op.cases.push_back(read_case(item));
}

std::vector<std::string> recorded_names() {
  std::vector<std::string> names;
  for (const auto& entry : recorded_operators()) names.push_back(entry.first);
  return names;
}

std::string as_test_name(const testing::TestParamInfo<std::string>& info) {
  std::string name = info.param;
  for (char& letter : name) letter = std::isalnum(letter) != 0 ? letter : '_';
  return name;
}

}  // namespace

std::vector<ResultRequest> Case::requests() const {
  std::vector<ResultRequest> requests(result_count);
  for (size_t i = 0; give_dtypes && i < result_count; ++i) {
    requests[i].dtype = std::get<Tensor>(results[i]).dtype;
  }
  return requests;
}

const std::map<std::string, RecordedOperator>& recorded_operators() {
  static const auto operators = [] {
    std::map<std::string, RecordedOperator> all;
    for (const auto& file : std::filesystem::directory_iterator("tests/fixtures/operators")) {
      if (file.path().extension() != ".zip") continue;
      const JsonDocument family(
          ZipReader(open_file(file.path().string()).bytes).read("cases.json").text());
      for (const auto& [name, json] : family.root().members()) {
        read_operator(json, all[std::string(name)]);
      }
    }
    return all;
  }();
  return operators;
}

std::string describe_operands(const std::vector<Operand>& operands) {
  return join(operands, ", ", [](const Operand& operand) {
    return match(
        operand, [](const std::vector<int64_t>& items) { return format("[{}]", join(items)); },
        [](const std::vector<double>& items) { return format("[{}]", join(items)); },
        [](const std::vector<std::optional<Tensor>>& items) {
          return format("[{}]", join(items, ", ", [](const std::optional<Tensor>& item) {
                          return item ? type_string(*item) : "None";
                        }));
        },
        [](const auto& value) { return describe(Value(value)); });
  });
}

INSTANTIATE_TEST_SUITE_P(, EachOperator, testing::ValuesIn(recorded_names()), as_test_name);

}  // namespace etlens
