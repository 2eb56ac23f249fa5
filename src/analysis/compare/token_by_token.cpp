#include <etlens/analysis/compare/parting_layer.h>
#include <etlens/analysis/compare/reference/evaluated_model.h>
#include <etlens/analysis/compare/thresholds.h>
#include <etlens/analysis/compare/token_by_token.h>
#include <etlens/api/compare_files.h>
#include <etlens/api/load.h>
#include <etlens/compiler/compile.h>
#include <etlens/core/progress.h>
#include <etlens/devices/device.h>
#include <etlens/evaluator/output_agreement.h>
#include <etlens/ops/views.h>
#include <etlens/program/llm_contract.h>
#include <etlens/runtime/language_model.h>

namespace etlens::comparing {
namespace {

using Tokens = std::vector<int64_t>;

struct Text {
  Tokens tokens;
  std::vector<size_t> call_ends;
};

Text one_call(const Tokens& tokens) { return {tokens, {tokens.size()}}; }

Tokens integers_in(const Value& value) {
  const std::optional<Tensor> tensor = as_tensor(value);
  require(tensor && tensor->dtype == DType::Int64, "a language model takes tensors of int64");
  Tokens integers;
  for (const double each : tensor->to_doubles()) integers.push_back(truncate_to_integer(each));
  return integers;
}

// A call at position 0 starts a text, and any other goes on with the last.
void add_call(const InputSet& set, std::vector<Text>& texts) {
  in_file(set.name, "Give its tokens and their positions, with the calls of a text in order", [&] {
    require(!set.inputs.empty() && set.inputs.size() <= 2, "it has {}",
            counted(set.inputs.size(), "input"));
    const Tokens tokens = integers_in(set.inputs[0]);
    const Tokens positions = set.inputs.size() > 1 ? integers_in(set.inputs[1]) : Tokens{0};
    require(!tokens.empty() && !positions.empty(), "it has no tokens");
    if (positions[0] == 0) texts.emplace_back();
    const int64_t known = texts.empty() ? 0 : std::ssize(texts.back().tokens);
    require(positions[0] == known, "it starts at position {}, after {}", positions[0],
            counted(known, "token"));
    Text& text = texts.back();
    text.tokens.insert(text.tokens.end(), tokens.begin(), tokens.end());
    text.call_ends.push_back(text.tokens.size());
  });
}

std::vector<Text> texts_of(const CompareSources& sources, const CompareOptions& options,
                           std::vector<std::string>& notes) {
  if (!options.tokens.empty()) return {one_call(options.tokens)};
  std::vector<Text> texts;
  for (const InputSet& set : sources.inputs)
    add_call(set.is_unread ? read_input_set(set.name, set.method) : set, texts);
  if (!texts.empty()) return texts;
  if (sources.exported == nullptr || !sources.exported->sample_inputs) {
    throw Error("there is no text to run it on", "Pass --tokens 1,2,3, or --inputs DIR",
                sources.subject.program->file_name);
  }
  notes.emplace_back("The tokens are the export's example. Pass a real text with --tokens.");
  return {one_call(integers_in(sources.exported->sample_inputs->at(0)))};
}

class Predictions {
 public:
  Predictions(Program program, const std::vector<NamedData>& weights, const CompareOptions& options)
      : name_(program.file_name),
        module_(std::in_place, std::move(program),
                with_built_in_backends({.operators = options.operators}), weights),
        model_(*module_) {}

  Predictions(devices::Device& device, size_t index)
      : name_(device.program(index).file_name), model_(language_model_on(device, index)) {}

  const std::string& name() const { return name_; }

  void start(const Tokens& text) {
    model_.check_tokens(text);
    if (model_.context() && std::ssize(text) > *model_.context()) {
      throw Error(format("a text of {} does not fit into its context of {}",
                         counted(text.size(), "token"), *model_.context()),
                  "Shorten the text", name());
    }
    model_.start_anew();
  }

  // The logits of the last token.
  Tensor after(std::span<const int64_t> tokens) {
    const Tensor logits = in_file(name(), "", [&] { return model_.feed(tokens); });
    return narrowed(logits, 0, logits.sizes[0] - 1, 1).clone();
  }

 private:
  std::string name_;
  std::optional<Module> module_;
  LanguageModel model_;
};

Predictions predictions_of(const Build& build, const CompareOptions& options, size_t index) {
  if (options.device == nullptr) return {*build.program, build.weights, options};
  options.device->reset(index);
  return {*options.device, index};
}

Predictions reference_predictions(const CompareSources& sources, const CompareOptions& options) {
  if (sources.reference) return predictions_of(*sources.reference, options, 1);
  compiler::Compiled compiled =
      compiler::compile({*sources.exported}, {.plans_quickly = true,
                                              .target = &host_target(),
                                              .checks_target = false,
                                              .operators = options.operators});
  return {std::move(compiled.program), {}, options};
}

int64_t top_of(const Value& logits) {
  const std::vector<double> scores = std::get<Tensor>(logits).to_doubles();
  return std::ranges::max_element(scores) - scores.begin();
}

struct LogitPair {
  Value expected;
  Value actual;

  void add_to(OutputAgreement& agreement) const { agreement.add({&expected, 1}, {&actual, 1}); }

  OutputAgreement agreement() const {
    OutputAgreement own;
    add_to(own);
    return own;
  }
  double snr_db() const { return agreement().snr_db().value(); }
};

// Both sides always get the same calls, since a model may depend on where they are cut. Single
// tokens give every position. The text's own calls show the prefill, where the worse result counts.
Agreement measure_positions(const CompareSources& sources, const CompareOptions& options,
                            const std::vector<Text>& texts,
                            std::vector<ComparedPosition>& positions) {
  Predictions subject = predictions_of(sources.subject, options, 0);
  Predictions reference = reference_predictions(sources, options);
  OutputAgreement all;
  for (size_t number = 0; number < texts.size(); ++number) {
    const Tokens& tokens = texts[number].tokens;
    const auto feed = [&](size_t first, size_t end) {
      if (first == 0) {
        subject.start(tokens);
        reference.start(tokens);
      }
      const auto call = std::span(tokens).subspan(first, end - first);
      return LogitPair{reference.after(call), subject.after(call)};
    };
    Phase phase("comparing positions", tokens.size());
    std::map<size_t, LogitPair> prefilled;
    if (size_t first = 0; texts[number].call_ends.size() < tokens.size()) {
      for (const size_t end : texts[number].call_ends)
        prefilled.emplace(end - 1, feed(std::exchange(first, end), end));
    }
    for (size_t position = 0; position < tokens.size(); ++position, phase.advance()) {
      LogitPair logits = feed(position, position + 1);
      const auto other = prefilled.find(position);
      if (other != prefilled.end() && other->second.snr_db() < logits.snr_db())
        logits = other->second;
      logits.add_to(all);
      const OutputAgreement own = logits.agreement();
      positions.push_back({number, static_cast<int64_t>(position), tokens[position],
                           top_of(logits.actual), top_of(logits.expected),
                           own.kl().value_or(Estimate()).value, own.snr_db().value()});
    }
  }
  return {reference.name(), positions.size(), 0, all.snr_db(), all.kl().value_or(Estimate()).value,
          all.same_top()};
}

// The graph of the method that takes the prompt.
const Record::MethodEntry* prompt_entry(const Record* record) {
  if (record == nullptr) return nullptr;
  const Record::MethodEntry* forward = record->find_method(llm_contract::kForward);
  return forward != nullptr ? forward : record->find_method(llm_contract::kPrefill);
}

Model recorded_model(const Record& record) {
  Model model = record.model(*prompt_entry(&record));
  model.file_name = record.file_name();
  return model;
}

void find_parting(const CompareSources& sources, const CompareOptions& options,
                  const std::vector<Text>& texts, Comparison& comparison) {
  const std::vector<ComparedPosition>& positions = comparison.positions;
  const auto first_below = [&](std::optional<double> limit) {
    return std::ranges::find_if(positions, [&](const auto& each) { return each.snr_db < limit; });
  };
  auto first = first_below(options.budget.min_snr_db);
  if (first == positions.end()) {
    first = std::ranges::find_if(
        positions, [](const ComparedPosition& each) { return each.top != each.expected_top; });
  }
  if (first == positions.end()) first = first_below(comparison.budget.min_snr_db);
  if (first == positions.end()) return;
  Parting& parting = comparison.parting.emplace(Parting{*first});
  const Record* own = sources.subject.record;
  const Record* other = sources.reference ? sources.reference->record : nullptr;
  if (prompt_entry(own) == nullptr ||
      (sources.reference && (other == own || prompt_entry(other) == nullptr))) {
    comparison.notes.emplace_back(
        "Pass each program's ETRecord too, to see in which layer they part.");
    return;
  }
  find_parting_layer(recorded_model(*own),
                     other != nullptr ? recorded_model(*other)
                                      : functionalized(*sources.exported, *options.operators),
                     std::span(texts[first->text].tokens).first(first->position + 1), options,
                     parting);
  if (parting.where) return;
  comparison.notes.emplace_back(
      "The two graphs agree at that token, so a program departs from its own record. Compare each "
      "with its record to find where.");
}

// What a sound program keeps, by the narrowest float among the export's weights.
double unquantized_snr_db(const CompareSources& sources) {
  double least = kFloat32Db;
  if (sources.reference) return least;
  for (const auto& entry : sources.exported->weights) {
    if (entry.second.dtype == DType::Float16) least = std::min(least, kFloat16Db);
    if (entry.second.dtype == DType::BFloat16) least = kBFloat16Db;
  }
  return least;
}

}  // namespace

Comparison compare_token_by_token(const CompareSources& sources, const CompareOptions& options) {
  const bool has_reference =
      sources.reference ? sources.reference->program != nullptr : sources.exported != nullptr;
  if (sources.subject.program == nullptr || sources.subject.trace != nullptr || !has_reference) {
    throw Error("--tokens runs a program beside its reference",
                "Pass the program with its float .pt2 or with an older program, and no trace");
  }
  if (!options.tokens.empty() && !sources.inputs.empty())
    throw Error("both --tokens and --inputs were given", "Use one or the other");
  Comparison comparison{.budget = options.budget};
  if (!comparison.budget.is_set()) comparison.budget.min_snr_db = unquantized_snr_db(sources);
  const std::vector<Text> texts = texts_of(sources, options, comparison.notes);
  comparison.agreement = measure_positions(sources, options, texts, comparison.positions);
  find_parting(sources, options, texts, comparison);
  comparison.verdict = verdict_of(comparison);
  if (!options.budget.is_set() && !comparison.budget.is_met_by(comparison.agreement)) {
    comparison.notes.emplace_back(
        "That budget is the default, which suits a program that is not quantized. Set another with "
        "--min-snr or --min-same-top.");
  }
  return comparison;
}

void add_positions(const CompareSources& sources, const CompareOptions& options,
                   Comparison& comparison) {
  try {
    const std::vector<Text> texts = texts_of(sources, options, comparison.notes);
    measure_positions(sources, options, texts, comparison.positions);
    find_parting(sources, options, texts, comparison);
  } catch (const Error& error) {
    comparison.notes.push_back(format("The positions were not compared: {}", error.what()));
  }
}

}  // namespace etlens::comparing
