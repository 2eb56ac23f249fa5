#include <cmath>
#include <numbers>
#include <random>

#include <etlens/core/hash.h>
#include <etlens/core/suggestion.h>
#include <etlens/quantizer/samples.h>
#include <etlens/runtime/language_model.h>

namespace etlens::quantizer {
namespace {

std::string hash_of_inputs(const std::vector<Value>& inputs) {
  std::string text;
  for (const Value& input : inputs) {
    text += describe(input);
    const auto* tensor = std::get_if<Tensor>(&input);
    if (tensor == nullptr) continue;
    const Tensor dense = tensor->is_contiguous() ? *tensor : tensor->clone();
    text += content_hash({reinterpret_cast<const char*>(dense.data), dense.nbytes()});
  }
  return content_hash(text);
}

// Steps of the golden ratio around a circle always land in one of the largest gaps.
std::vector<SampleCall> in_spread_order(std::vector<SampleCall> calls) {
  std::vector<SampleCall> ordered;
  for (double place = 0; !calls.empty(); place = std::fmod(place + std::numbers::phi, 1)) {
    const auto next =
        calls.begin() + static_cast<ptrdiff_t>(place * static_cast<double>(calls.size()));
    ordered.push_back(std::move(*next));
    calls.erase(next);
  }
  return ordered;
}

// The first of each list, then the second of each, and so on. With memory, in the order given.
std::vector<SampleCall> merged(const std::vector<std::vector<SampleCall>>& lists, Memory memory) {
  std::multimap<size_t, const SampleCall*> by_rank;
  for (const std::vector<SampleCall>& list : lists) {
    for (size_t i = 0; i < list.size(); ++i) by_rank.emplace(i, &list[i]);
  }
  std::vector<SampleCall> all;
  all.reserve(by_rank.size());
  for (const auto& entry : by_rank) all.push_back(*entry.second);
  const auto place_of = [](const SampleCall& call) { return std::to_address(call.earlier.end()); };
  if (memory != Memory::None) std::ranges::sort(all, {}, place_of);
  return all;
}

bool starts_anew(const std::vector<Value>& inputs, Memory memory) {
  if (memory != Memory::Cache) return memory == Memory::None;
  const std::optional<Tensor> positions = inputs.size() == 2 ? as_tensor(inputs[1]) : std::nullopt;
  return positions && positions->numel() > 0 && positions->to_doubles().front() == 0;
}

}  // namespace

SampleSplit split_samples(std::span<const Sample> samples, std::span<const Model> models,
                          Memory memory) {
  constexpr size_t kMostHeldOut = 64;
  const std::vector<std::string> names = names_in(models);
  std::vector<SampleCall> sequence(samples.size());
  std::vector<std::vector<SampleCall>> fitted(models.size());
  std::set<std::pair<size_t, std::string>> seen;
  for (size_t i = 0, first = 0; i < samples.size(); ++i) {
    const Sample& sample = samples[i];
    const size_t method = std::ranges::find(names, sample.method) - names.begin();
    if (method == names.size()) throw no_such_method(sample.method, names, sample.name);
    const std::vector<Value> inputs = sample.read();
    if (starts_anew(inputs, memory)) first = i;
    sequence[i] = {sample.name, method, sample.read, std::span(sequence).subspan(first, i - first)};
    if (seen.emplace(method, hash_of_inputs(inputs)).second) fitted[method].push_back(sequence[i]);
  }
  const size_t repeated = samples.size() - seen.size();
  std::vector<std::vector<SampleCall>> held_out;
  for (std::vector<SampleCall>& calls : fitted) {
    if (calls.size() == 1) {
      throw Error(format("one sample{} is too few, since some are kept to judge the result",
                         repeated > 0 ? ", however often it is repeated," : ""),
                  "Give at least 2 different samples, and better 32", calls[0].name);
    }
    if (memory == Memory::None) calls = in_spread_order(std::move(calls));
    const auto count = static_cast<ptrdiff_t>(std::min((calls.size() + 3) / 4, kMostHeldOut));
    const auto first = memory == Memory::None ? calls.begin() : calls.end() - count;
    held_out.emplace_back(first, first + count);
    calls.erase(first, first + count);
  }
  return {merged(fitted, memory), merged(held_out, memory), repeated, std::move(sequence)};
}

std::vector<SampleCall> examples_of(std::span<const Model> models) {
  std::vector<SampleCall> examples;
  for (size_t i = 0; i < models.size(); ++i) {
    const std::optional<std::vector<Value>>& inputs = models[i].sample_inputs;
    if (inputs) examples.push_back({models[i].file_name, i, [given = *inputs] { return given; }});
  }
  return examples;
}

bool is_varied_text(const SampleCall& example) {
  constexpr size_t kFewestTokens = 24;
  const std::vector<Value> inputs = example.read();
  const auto is_real = [](const Value& input) {
    return is_floating(as_tensor(input).value_or(Tensor()).dtype);
  };
  if (inputs.empty() || std::ranges::any_of(inputs, is_real)) return false;
  const std::vector<double> tokens = as_tensor(inputs[0]).value().to_doubles();
  return std::set(tokens.begin(), tokens.end()).size() >= kFewestTokens;
}

std::vector<Sample> random_text(const compiler::Draft& draft) {
  constexpr int64_t kTokens = 96;
  constexpr int64_t kMostInOneCall = 24;
  if (!draft.llm) return {};
  const compiler::LlmSummary& llm = *draft.llm;
  const int64_t count = std::min({llm.most_tokens, llm.context / 2, kMostInOneCall});
  std::mt19937 random(0);
  std::vector<Sample> samples;
  for (int64_t start = 0; start + count <= std::min(llm.context, kTokens); start += count) {
    std::vector<int64_t> tokens(count);
    for (int64_t& token : tokens) token = static_cast<int64_t>(random() % llm.vocabulary);
    std::vector<Value> inputs = inputs_of_step(tokens, start, llm.room_for_positions);
    inputs.resize(llm.has_cache ? 2 : 1);
    samples.push_back({"a text of random tokens", llm.prompt_method, [inputs] { return inputs; }});
  }
  return samples;
}

}  // namespace etlens::quantizer
