#include <algorithm>
#include <cctype>

#include <etlens/core/error.h>
#include <etlens/core/overloaded.h>
#include <etlens/formats/graph_json/argument_writer.h>
#include <etlens/formats/graph_json/graph_json.h>
#include <etlens/ops/operator_table.h>

namespace etlens {
namespace {

void write_list_number(JsonWriter& json, const Argument& item) {
  match(
      item.content, [&](bool flag) { json.value(flag); },
      [&](int64_t number) { json.value(number); }, [&](double real) { json.value(real); },
      [](const auto&) { fail("its graph has a list of mixed kinds"); });
}

template <class T>
bool holds_any(const Argument::List& items) {
  return std::ranges::any_of(items,
                             [](const Argument& item) { return item.get_if<T>() != nullptr; });
}

}  // namespace

bool returns_a_list(const Node& node) {
  const Operator* op = OperatorTable::built_in().resolve(node.op);
  return op != nullptr && op->gives_list();
}

ArgumentWriter::ArgumentWriter(JsonWriter& json, const Graph& top) : json_(json), top_(top) {
  for (const Node& node : top.nodes) {
    if (node.outputs.size() < 2 && !returns_a_list(node)) continue;
    std::string stem = node.op;
    for (char& c : stem) c = c == '.' ? '_' : static_cast<char>(std::tolower(c & 0x7F));
    tuple_stems_.insert(std::move(stem));
  }
}

void ArgumentWriter::argument(const Argument& given) {
  match(
      given.content, [&](None) { json_.object("as_none", std::vector<int>()); },
      [&](bool flag) { json_.object("as_bool", flag); },
      [&](int64_t number) { json_.object("as_int", number); },
      [&](double real) { json_.object("as_float", real); },
      [&](const std::string& text) { json_.object("as_string", text); },
      [&](DType type) { dtype(type); },
      [&](const ValueName& value) {
        if (tensor_type(given) != nullptr)
          return json_.object("as_tensor", [&] { tensor_name(given); });
        const bool is_bool = scalar_type(value.name).kind == ScalarType::Kind::Bool;
        json_.object(is_bool ? "as_sym_bool" : "as_sym_int", [&] { number_name(value); });
      },
      [&](const Argument::List& items) { list(items); },
      [](const Argument::Body&) { fail("its graph has a body where a value should be"); });
}

// Only its parameter's name tells an enumeration from an integer.
void ArgumentWriter::input(const Node::Input& given) {
  const auto* number = given.argument.get_if<int64_t>();
  if (number != nullptr && given.name.ends_with("dtype")) return dtype(dtype_from_code(*number));
  if (number != nullptr && given.name == "memory_format") {
    const auto* found =
        std::find(kJsonMemoryFormats.begin() + 1, kJsonMemoryFormats.end(), *number);
    return json_.object("as_memory_format", found - kJsonMemoryFormats.begin());
  }
  argument(given.argument);
}

void ArgumentWriter::dtype(DType dtype) {
  json_.object("as_scalar_type", dtype_to_json(dtype, GraphDialect::ExecuTorch));
}

void ArgumentWriter::arguments(const Argument::List& items) {
  json_.array(items, [&](const Argument& item) { argument(item); });
}

void ArgumentWriter::list(const Argument::List& items) {
  const auto write_as = [&](std::string_view kind, auto write_item) {
    json_.object([&] { json_.array(kind, items, write_item); });
  };
  if (holds_any<None>(items)) {
    write_as("as_optional_tensors", [&](const Argument& item) { argument(item); });
  } else if (!items.empty() && tensor_type(items[0]) != nullptr) {
    write_as("as_tensors", [&](const Argument& item) { tensor_name(item); });
  } else if (holds_any<ValueName>(items)) {
    write_as("as_sym_ints", [&](const Argument& item) {
      const auto* value = item.get_if<ValueName>();
      value != nullptr ? number_name(*value) : argument(item);
    });
  } else {
    const char* kind = holds_any<bool>(items) ? "as_bools" : "as_ints";
    write_as(holds_any<double>(items) ? "as_floats" : kind,
             [&](const Argument& item) { write_list_number(json_, item); });
  }
}

// Upstream's reader calls the tuple of a node's results "aten_topk_default" or that with a
// number, and would put it in the place of a value of the same name.
std::string ArgumentWriter::value_name(std::string_view name) const {
  const std::string_view stem = name.substr(0, name.find_last_not_of("_0123456789") + 1);
  return tuple_stems_.contains(stem) ? format("{}_result", name) : std::string(name);
}

void ArgumentWriter::tensor_name(const Argument& tensor) {
  const auto* value = tensor.get_if<ValueName>();
  require(value != nullptr, "its graph has a literal where a tensor should be");
  json_.object("name", value_name(value->name));
}

void ArgumentWriter::number_name(const ValueName& number) {
  json_.object("as_name", value_name(number.name));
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
