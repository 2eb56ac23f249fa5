#include <numeric>

#include <etlens/ops/views.h>
#include <etlens/program/llm_contract.h>
#include <etlens/runtime/language_model.h>

namespace etlens {
namespace {

const TensorSpec& logits_spec(const Method& method) {
  return *method.tensor(method.user_outputs()[0]);
}

bool maps_tokens_to_logits(const Method& method) {
  const auto takes_integers = [&](size_t input, size_t rank) {
    const TensorSpec* spec = method.tensor(method.inputs[input]);
    return spec != nullptr && spec->dtype == DType::Int64 && spec->sizes.size() == rank &&
           element_count(spec->sizes) > 0;
  };
  const size_t inputs = method.inputs.size();
  const std::span<const ValueId> outputs = method.user_outputs();
  const TensorSpec* logits = outputs.size() == 1 ? method.tensor(outputs[0]) : nullptr;
  return (inputs == 1 || (inputs == 2 && takes_integers(1, 1))) && takes_integers(0, 2) &&
         logits != nullptr && is_floating(logits->dtype) && logits->sizes.size() >= 2;
}

// The first of `names` that the program has.
const Method* method_for_tokens(const Program& program,
                                std::initializer_list<std::string_view> names) {
  const Method* method = nullptr;
  for (const std::string_view name : names) {
    if (method == nullptr) method = program.find_method(name);
  }
  if (method != nullptr && maps_tokens_to_logits(*method)) return method;
  throw Error(format("it has no method called {} that takes tokens, and perhaps positions, "
                     "and returns logits",
                     join(names, " or ")),
              "Compile a language model with --llm", program.file_name);
}

Tensor tensor_of_integers(std::span<const int64_t> integers, const Dims& sizes) {
  Tensor tensor = Tensor::zeros(DType::Int64, sizes);
  std::ranges::copy(integers, reinterpret_cast<int64_t*>(tensor.data));
  return tensor;
}

}  // namespace

std::vector<Value> inputs_of_step(std::span<const int64_t> tokens, int64_t start,
                                  int64_t room_for_positions) {
  std::vector<int64_t> positions(room_for_positions > 1 ? tokens.size() : 1);
  std::iota(positions.begin(), positions.end(), start);
  return {tensor_of_integers(tokens, {1, std::ssize(tokens)}),
          tensor_of_integers(positions, {std::ssize(positions)})};
}

LanguageModel::LanguageModel(Module& module)
    : LanguageModel(module.program(),
                    [&module](const Method& method, std::span<const Value> inputs) {
                      Executable& executable = module.method(method.name);
                      in_file(module.program().file_name, "Compile it with --llm",
                              [&] { executable.start(inputs); });
                      executable.finish();
                      return executable.output(0);
                    }) {
  for (const Method* method : methods()) module.method(method->name);
}

LanguageModel::LanguageModel(const Program& program, Call call)
    : program_(program),
      call_(std::move(call)),
      prompt_method_(method_for_tokens(program, {llm_contract::kForward, llm_contract::kPrefill})),
      step_method_(method_for_tokens(
          program, {llm_contract::kSharedDecode, llm_contract::kDecode, prompt_method_->name})),
      called_(prompt_method_) {
  const Method& method = *prompt_method_;
  const TensorSpec& tokens = *method.tensor(method.inputs[0]);
  if (tokens.dynamism != Dynamism::Static) most_tokens_ = tokens.sizes[1];
  for (const int64_t stated : integers_from(llm_contract::kMostTokens)) {
    most_tokens_ = std::clamp<int64_t>(stated, 1, most_tokens_);
    context_ = stated;
  }
  for (const int64_t stated : integers_from(llm_contract::kContext)) context_ = stated;
  if (method.inputs.size() == 1) context_ = most_tokens_;
  // The second name is optimum-executorch's.
  for (const std::string_view name : {llm_contract::kEndTokens, std::string_view("get_eos_id")}) {
    for (const int64_t token : integers_from(name)) end_tokens_.insert(token);
  }
}

// They are read and not run, so that a trace has only the model's calls.
std::vector<int64_t> LanguageModel::integers_from(std::string_view name) {
  const Method* method = program_.find_method(name);
  if (method == nullptr || !method->instructions.empty()) return {};
  std::vector<int64_t> integers;
  for (const ValueId id : method->outputs) {
    if (const auto* integer = std::get_if<int64_t>(&method->values[id]))
      integers.push_back(*integer);
  }
  return integers;
}

void LanguageModel::check_tokens(std::span<const int64_t> tokens) const {
  const int64_t vocabulary = logits_spec(*prompt_method_).sizes.back();
  for (const int64_t token : tokens) {
    if (token >= 0 && token < vocabulary) continue;
    throw Error(format("the token {} is not in its vocabulary of {}", token, vocabulary),
                "Use the model's own tokenizer", program_.file_name);
  }
}

Value LanguageModel::call(std::span<const int64_t> tokens, int64_t start) {
  const Method& method = *called_;
  std::vector<Value> inputs =
      inputs_of_step(tokens, start, method.tensor(method.inputs.back())->sizes[0]);
  inputs.resize(method.inputs.size());
  return call_(method, inputs);
}

Tensor LanguageModel::feed(std::span<const int64_t> tokens) {
  called_ = text_.empty() || tokens.size() > 1 ? prompt_method_ : step_method_;
  int64_t start = std::ssize(text_);
  text_.insert(text_.end(), tokens.begin(), tokens.end());
  Value output;
  if (called_->inputs.size() == 1) {
    output = call(text_, 0);
  } else {
    for (; start < std::ssize(text_); start += most_tokens_)
      output =
          call(std::span(text_).subspan(start, std::min(most_tokens_, std::ssize(text_) - start)),
               start);
  }
  Tensor logits = std::get<Tensor>(output);
  require(logits.numel() > 0, "it returns no logits");
  while (logits.rank() > 2) logits = selected(logits, 0, 0);
  return logits;
}

}  // namespace etlens
