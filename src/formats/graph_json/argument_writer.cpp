#include <algorithm>
#include <cctype>
#include <cmath>

#include <etlens/core/error.h>
#include <etlens/core/overloaded.h>
#include <etlens/formats/graph_json/argument_writer.h>
#include <etlens/formats/graph_json/edge_dialect.h>
#include <etlens/formats/graph_json/numbering.h>
#include <etlens/formats/json.h>

namespace etlens {
namespace {

// As Python writes it, so that a whole one is still read as a float.
std::string float_json(double real) {
  if (std::isnan(real)) return "NaN";
  if (std::isinf(real)) return real > 0 ? "Infinity" : "-Infinity";
  const std::string text = format("{}", real);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string number_json(const Argument& item) {
  return match(
      item.content, [](bool flag) { return format("{}", flag); },
      [](int64_t number) { return std::to_string(number); },
      [](double real) { return float_json(real); },
      [](const auto&) -> std::string { fail("its graph has a list of mixed kinds"); });
}

template <class T>
bool holds_any(const Argument::List& items) {
  return std::any_of(items.begin(), items.end(),
                     [](const Argument& item) { return item.get_if<T>() != nullptr; });
}

}  // namespace

std::string choice_json(std::string_view kind, std::string_view content) {
  return format(R"({{"{}":{}}})", kind, content);
}

std::string dtype_json(DType dtype) {
  return choice_json("as_scalar_type",
                     std::to_string(dtype_to_json(dtype, GraphDialect::ExecuTorch)));
}

ArgumentWriter::ArgumentWriter(const Graph& top) : top_(top) {
  for (const Node& node : top.nodes) {
    if (node.outputs.size() < 2 && !returns_a_list(node)) continue;
    std::string stem = node.op;
    for (char& c : stem) c = c == '.' ? '_' : static_cast<char>(std::tolower(c & 0x7F));
    tuple_stems_.insert(std::move(stem));
  }
}

std::string ArgumentWriter::argument(const Argument& given) const {
  return match(
      given.content, [](None) { return choice_json("as_none", "[]"); },
      [](bool flag) { return choice_json("as_bool", flag ? "true" : "false"); },
      [](int64_t number) { return choice_json("as_int", std::to_string(number)); },
      [](double real) { return choice_json("as_float", float_json(real)); },
      [](const std::string& text) { return choice_json("as_string", json_string(text)); },
      [](DType dtype) { return dtype_json(dtype); },
      [&](const ValueName& value) {
        if (tensor_type(given) != nullptr) return choice_json("as_tensor", tensor_name(given));
        const bool is_bool = scalar_type(value.name).kind == ScalarType::Kind::Bool;
        return choice_json(is_bool ? "as_sym_bool" : "as_sym_int", number_name(value));
      },
      [&](const Argument::List& items) { return list(items); },
      [](const Argument::Body&) -> std::string {
        fail("its graph has a body where a value should be");
      });
}

// Only its parameter's name tells an enumeration from an integer.
std::string ArgumentWriter::input(const Node::Input& given) const {
  const auto* number = given.argument.get_if<int64_t>();
  if (number != nullptr && given.name.ends_with("dtype")) {
    return dtype_json(dtype_from_code(*number));
  }
  if (number != nullptr && given.name == "memory_format") {
    const auto* found =
        std::find(kJsonMemoryFormats.begin() + 1, kJsonMemoryFormats.end(), *number);
    return choice_json("as_memory_format", std::to_string(found - kJsonMemoryFormats.begin()));
  }
  return argument(given.argument);
}

std::string ArgumentWriter::arguments(const Argument::List& items) const {
  return array_json(items, [&](const Argument& item) { return argument(item); });
}

std::string ArgumentWriter::list(const Argument::List& items) const {
  if (holds_any<None>(items)) return choice_json("as_optional_tensors", arguments(items));
  if (!items.empty() && tensor_type(items[0]) != nullptr) {
    const auto tensor_json = [&](const Argument& item) { return tensor_name(item); };
    return choice_json("as_tensors", array_json(items, tensor_json));
  }
  if (holds_any<ValueName>(items)) {
    const auto integer_json = [&](const Argument& item) {
      const auto* value = item.get_if<ValueName>();
      return value != nullptr ? number_name(*value) : argument(item);
    };
    return choice_json("as_sym_ints", array_json(items, integer_json));
  }
  const char* kind = holds_any<bool>(items) ? "as_bools" : "as_ints";
  return choice_json(holds_any<double>(items) ? "as_floats" : kind, array_json(items, number_json));
}

// Upstream's reader calls the tuple of a node's results "aten_topk_default" or that with a
// number, and would put it in the place of a value of the same name.
std::string ArgumentWriter::value_name(std::string_view name) const {
  const std::string_view stem = name.substr(0, name.find_last_not_of("_0123456789") + 1);
  return json_string(tuple_stems_.contains(stem) ? format("{}_result", name) : std::string(name));
}

std::string ArgumentWriter::tensor_name(const Argument& tensor) const {
  const auto* value = tensor.get_if<ValueName>();
  require(value != nullptr, "its graph has a literal where a tensor should be");
  return choice_json("name", value_name(value->name));
}

std::string ArgumentWriter::number_name(const ValueName& number) const {
  return choice_json("as_name", value_name(number.name));
}

const TensorType* ArgumentWriter::tensor_type(const Argument& given) const {
  const auto* value = given.get_if<ValueName>();
  return value != nullptr ? top_.type_of(value->name) : nullptr;
}

const ScalarType& ArgumentWriter::scalar_type(const std::string& name) const {
  const auto found = top_.scalar_types.find(name);
  require(found != top_.scalar_types.end(), "its graph has no type for {}", name);
  return found->second;
}

}  // namespace etlens
