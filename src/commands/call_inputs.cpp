#include <filesystem>

#include <etlens/commands/call_inputs.h>
#include <etlens/formats/json.h>
#include <etlens/formats/npy/npy.h>
#include <etlens/formats/npy/npy_folder.h>
#include <etlens/ops/elements.h>
#include <etlens/ops/evaluate.h>
#include <etlens/runtime/inputs.h>

namespace etlens::commands {
namespace {

Scalar literal_number(const Json& item) {
  if (item.is_bool()) return item.as_bool();
  if (const auto integer = item.to_int()) return *integer;
  return item.as_double();
}

void collect_literal(const Json& item, size_t depth, Dims& sizes, std::vector<Scalar>& elements) {
  if (!item.is_array()) {
    require(depth == sizes.size(), "its rows differ in depth");
    return elements.push_back(literal_number(item));
  }
  const std::vector<Json> items = item.items();
  if (depth == sizes.size() && elements.empty()) sizes.push_back(std::ssize(items));
  require(depth < sizes.size() && sizes[depth] == std::ssize(items), "its rows differ in length");
  for (const Json& inner : items) collect_literal(inner, depth + 1, sizes, elements);
}

// A literal has no dtype of its own, so it takes the input's. A lone number fills the tensor.
Value literal_input(std::string text, const TensorSpec* spec) {
  for (const std::string_view word : {"True", "False"}) {
    for (size_t at = text.find(word); at != std::string::npos; at = text.find(word)) {
      text[at] = word == "True" ? 't' : 'f';
    }
  }
  Dims sizes;
  std::vector<Scalar> elements;
  collect_literal(JsonDocument(text).root(), 0, sizes, elements);
  if (spec == nullptr) {
    require(sizes.empty(), "the input is a scalar");
    return std::visit([](auto number) { return Value(number); }, elements.front());
  }
  const Tensor tensor = Tensor::zeros(spec->dtype, sizes.empty() ? spec->sizes : sizes);
  for (int64_t i = 0, count = tensor.numel(); i < count; ++i) {
    const Scalar& number = elements[sizes.empty() ? 0 : i];
    store(tensor, i, number);
    require(is_floating(spec->dtype) || load_real(tensor, i) == scalar_as<double>(number),
            "{} does not fit in {}", scalar_as<double>(number), name_of(spec->dtype));
  }
  return tensor;
}

Value narrowed_to_bfloat16(Value value, const TensorSpec* spec) {
  const auto* tensor = std::get_if<Tensor>(&value);
  const bool stands_in = tensor != nullptr && tensor->dtype == DType::Float32 && spec != nullptr &&
                         spec->dtype == DType::BFloat16;
  if (stands_in) return conformed(value, *spec);
  return value;
}

Value input_from_argument(const std::string& argument, const TensorSpec* spec) {
  std::error_code ignored;
  if (argument.ends_with(".npy") || std::filesystem::exists(argument, ignored)) {
    return read_npy(open_file(argument));
  }
  return in_file(argument, "Give a .npy file, a number, or a list like [1,2]",
                 [&] { return literal_input(argument, spec); });
}

constexpr std::string_view kSeeInputs = "`etlens show` lists the method's inputs";

}  // namespace

const std::vector<GivenCall>& given_calls(const std::vector<GivenCall>& inputs,
                                          const std::vector<GivenCall>& call) {
  if (inputs.empty() || call.empty()) return call.empty() ? inputs : call;
  throw Error("both --inputs and --call were given, which cannot be mixed",
              "Give each call as --call METHOD=DIR");
}

const Method& choose_method(const Program& program, const std::string& name) {
  if (!name.empty()) return program.method(name);
  if (const Method* forward = program.find_method("forward")) return *forward;
  std::vector<const Method*> working;
  for (const Method& method : program.methods) {
    if (!method.instructions.empty() || program.methods.size() == 1) working.push_back(&method);
  }
  if (working.size() == 1) return *working.front();
  throw Error("it has no method called forward",
              "Choose one with --method: " +
                  join(program.methods, ", ", [](const Method& method) { return method.name; }),
              program.file_name);
}

const Method& method_of(const GivenCall& call, const Program& program, const std::string& name) {
  if (call.method.empty()) return choose_method(program, name);
  const Method* named = program.find_method(call.method);
  if (call.folder.empty() && call.set.inputs.empty() &&
      (named == nullptr || !named->inputs.empty())) {
    throw Error(format("the call of {} has no inputs", call.method), "Write it as METHOD=DIR");
  }
  return program.method(call.method);
}

std::vector<Value> inputs_of(const GivenCall& call, const Method& method) {
  if (call.folder.empty()) return with_bfloat16_inputs(call.set.inputs, method);
  std::vector<Value> inputs = with_bfloat16_inputs(read_npy_folder(call.folder, "input"), method);
  if (inputs.empty() && !method.inputs.empty()) {
    throw Error("it has no input_0.npy", "Pass the folder of one call, such as DIR/0", call.folder);
  }
  in_file(call.folder, kSeeInputs, [&] {
    for (size_t i = 0; i < std::min(inputs.size(), method.inputs.size()); ++i) {
      require(!std::holds_alternative<None>(inputs[i]) || !method.tensor(method.inputs[i]),
              "it has no input_{}.npy", i);
    }
    check_input_count(method, inputs.size());
  });
  for (size_t i = 0; i < inputs.size(); ++i) {
    in_file(format("{}/input_{}.npy", call.folder, i), kSeeInputs,
            [&] { check_input(method, i, inputs[i]); });
  }
  return inputs;
}

std::vector<Value> inputs_from_arguments(const Method& method,
                                         const std::vector<Value>& arguments) {
  check_input_count(method, arguments.size());
  std::vector<Value> inputs = arguments;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const TensorSpec* spec = method.tensor(method.inputs[i]);
    const auto* text = std::get_if<std::string>(&arguments[i]);
    if (text != nullptr) inputs[i] = input_from_argument(*text, spec);
    inputs[i] = narrowed_to_bfloat16(inputs[i], spec);
    in_file(text != nullptr ? *text : "", kSeeInputs, [&] { check_input(method, i, inputs[i]); });
  }
  return inputs;
}

std::vector<Value> with_bfloat16_inputs(std::vector<Value> inputs, const Method& method) {
  for (size_t i = 0; i < std::min(inputs.size(), method.inputs.size()); ++i) {
    inputs[i] = narrowed_to_bfloat16(std::move(inputs[i]), method.tensor(method.inputs[i]));
  }
  return inputs;
}

}  // namespace etlens::commands
