#include <filesystem>

#include <etlens/cli/call_inputs.h>
#include <etlens/formats/json.h>
#include <etlens/formats/npy/npy.h>
#include <etlens/formats/npy/npy_folder.h>
#include <etlens/ops/elements.h>
#include <etlens/ops/evaluate.h>
#include <etlens/runtime/inputs.h>

namespace etlens::cli {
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

// NumPy has no bfloat16, so such an input comes as float32.
Value as_input(Value value, const TensorSpec* spec) {
  const auto* tensor = std::get_if<Tensor>(&value);
  if (tensor == nullptr || spec == nullptr || spec->dtype != DType::BFloat16 ||
      tensor->dtype != DType::Float32) {
    return value;
  }
  return conformed(value, *spec);
}

constexpr std::string_view kSeeInputs = "`etlens show` lists the method's inputs";

}  // namespace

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

std::vector<FolderCall> folder_calls(const Program& program, const std::string& method,
                                     const std::vector<std::string>& folders,
                                     const std::vector<std::string>& calls) {
  if (!folders.empty() && !calls.empty()) {
    throw Error("both --inputs and --call were given", "Give each call as --call METHOD=DIR");
  }
  std::vector<FolderCall> result;
  result.reserve(folders.size() + calls.size());
  for (const std::string& folder : folders)
    result.push_back({&choose_method(program, method), folder});
  for (const std::string& call : calls) {
    const size_t equals = std::min(call.find('='), call.size());
    const std::string name = call.substr(0, equals);
    const std::string folder = call.substr(std::min(equals + 1, call.size()));
    const Method* named = program.find_method(name);
    if (folder.empty() && (named == nullptr || !named->inputs.empty())) {
      throw Error(format("--call {} lacks a method or a folder of inputs", call),
                  "Write it as METHOD=DIR");
    }
    result.push_back({&program.method(name), folder});
  }
  return result;
}

void protect_inputs_of(const std::vector<FolderCall>& calls, InputFiles& files) {
  for (const FolderCall& call : calls) {
    if (call.folder.empty()) continue;
    for (const std::string& path : test_case_paths({call.folder})) files.protect(path);
  }
}

std::vector<Value> inputs_from_arguments(const Method& method,
                                         const std::vector<std::string>& arguments) {
  check_input_count(method, arguments.size());
  std::vector<Value> inputs;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string& argument = arguments[i];
    const TensorSpec* spec = method.tensor(method.inputs[i]);
    std::error_code ignored;
    if (argument.ends_with(".npy") || std::filesystem::exists(argument, ignored)) {
      inputs.push_back(as_input(read_npy(open_file(argument)), spec));
    } else {
      inputs.push_back(in_file(argument, "Give a .npy file, a number, or a list like [1,2]",
                               [&] { return literal_input(argument, spec); }));
    }
    in_file(argument, kSeeInputs, [&] { check_input(method, i, inputs.back()); });
  }
  return inputs;
}

std::vector<Value> inputs_from_folder(const Method& method, const std::string& folder) {
  if (folder.empty() && method.inputs.empty()) return {};
  std::vector<Value> inputs = read_npy_folder(folder, "input");
  in_file(folder, kSeeInputs, [&] { check_input_count(method, inputs.size()); });
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs[i] = as_input(inputs[i], method.tensor(method.inputs[i]));
    in_file(format("{}/input_{}.npy", folder, i), kSeeInputs,
            [&] { check_input(method, i, inputs[i]); });
  }
  return inputs;
}

}  // namespace etlens::cli
