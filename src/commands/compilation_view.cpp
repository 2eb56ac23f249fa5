#include <etlens/commands/result_views.h>
#include <etlens/core/json_writer.h>
#include <etlens/core/suggestion.h>
#include <etlens/program/llm_contract.h>
#include <etlens/views/plain_text.h>
#include <etlens/views/undelegated_view.h>

namespace etlens::commands {
namespace {

using compiler::Compiled;
using ir::StateBuffer;

constexpr std::string_view kAppSetting = "share_memory_arenas";

std::vector<StateBuffer> shared_buffers_in(const Compiled& compiled) {
  std::vector<StateBuffer> shared = compiled.state.buffers;
  std::erase_if(shared, [](const StateBuffer& buffer) { return !buffer.is_shared(); });
  return shared;
}

std::vector<std::string> users_of(const StateBuffer& buffer, const Compiled& compiled) {
  std::vector<std::string> names;
  names.reserve(buffer.methods.size());
  for (const size_t method : buffer.methods) names.push_back(compiled.program.methods[method].name);
  return names;
}

std::string shared_state_text(const Compiled& compiled, const Terminal& terminal) {
  const std::vector<StateBuffer> shared = shared_buffers_in(compiled);
  if (shared.empty()) return {};
  if (compiled.program.find_method(llm_contract::kSharedDecode) != nullptr) {
    return format(
        "\nTextLLMRunner gives each method a cache of its own. So {0} is written as {1},\n"
        "and the runner calls the prompt's method for every token. An app can call {1} if it\n"
        "constructs its Module with {2}=true.\n",
        llm_contract::kDecode, llm_contract::kSharedDecode, kAppSetting);
  }
  Table table{{{"shared state"}, {"type"}, {"bytes", Column::Kind::Number}, {"methods"}}};
  for (const StateBuffer& buffer : shared) {
    table.add({buffer.name, type_string(buffer.initial_value),
               with_commas(static_cast<int64_t>(buffer.initial_value.nbytes())),
               join(users_of(buffer, compiled))});
  }
  return format(
      "\n{}\nThe app must construct its Module with {}=true, or else give\n"
      "every method the same zeroed memory for arena {}.\n",
      to_text(table, terminal), kAppSetting, compiler::kStateArena);
}

size_t delegate_calls_in(const Method& method) {
  return std::ranges::count_if(method.instructions, [](const Instruction& instruction) {
    return std::holds_alternative<DelegateCall>(instruction);
  });
}

std::string constants_text(const Compiled& compiled) {
  const auto constants = std::span(compiled.program.methods).subspan(compiled.lowered.size());
  if (constants.empty()) return {};
  return format("\nThese return constants: {}.\n", printable(join(names_in(constants))));
}

// Constant methods have no graph.
std::vector<UndelegatedOperator> undelegated_of(const Compiled& compiled, size_t method) {
  if (method >= compiled.lowered.size()) return {};
  return undelegated_in(compiled.lowered[method].exported.graph);
}

std::string advice_text(const Compilation& made) {
  std::string text;
  if (made.needs.release > kOldestRelease) {
    text += format("It needs ExecuTorch {}. --runtime-version X.Y asks for an older one.\n",
                   to_string(made.needs));
  }
  if (!made.faster_target.empty()) {
    text += format("With --target {}, its products and convolutions would run far faster.\n",
                   made.faster_target);
  }
  return text.empty() ? text : "\n" + text;
}

}  // namespace

std::string compilation_text(const Compilation& made, const Terminal& terminal) {
  const std::string quantization =
      made.quantization
          ? quantization_text(*made.quantization, made.compiled.llm.has_value(), terminal)
          : "";
  if (!made.meets_budget()) return made.dump + quantization;
  const Compiled& compiled = made.compiled;
  using enum Column::Kind;
  Table table{{{"method"},
               {"instructions", Number},
               {"delegate calls", Number},
               {"arena bytes", Number},
               {"lower bound", Number}}};
  std::string undelegated;
  for (size_t i = 0; i < compiled.lowered.size(); ++i) {
    const Method& method = compiled.program.methods[i];
    const std::string outside =
        undelegated_text(method.name, undelegated_of(compiled, i), terminal);
    if (!outside.empty()) undelegated += "\n" + outside;
    const auto calls = static_cast<int64_t>(delegate_calls_in(method));
    table.add({method.name, with_commas(std::ssize(method.instructions)),
               calls > 0 ? with_commas(calls) : "",
               with_commas(static_cast<int64_t>(method.arena_bytes())),
               with_commas(static_cast<int64_t>(compiled.lower_bounds[i]))});
  }
  std::string text = made.dump + to_text(table, terminal) + constants_text(compiled) + undelegated +
                     shared_state_text(compiled, terminal);
  if (!compiled.state.mismatched.empty()) {
    text += format(
        "\nNot shared, as the exports differ in its type or initial value: {}.\n"
        "To share a buffer, export every method before calling any.\n",
        printable(join(compiled.state.mismatched)));
  }
  if (compiled.llm) text += "\n" + llm_text(*compiled.llm, terminal);
  if (made.quantization) text += "\n" + quantization;
  return text + advice_text(made);
}

std::string compilation_json(const Compilation& made) {
  const Compiled& compiled = made.compiled;
  return json_document([&](JsonWriter& json) {
    size_t index = 0;
    json.objects("methods", compiled.program.methods, [&](const Method& method) {
      json.field("name", method.name);
      json.field("instructions", method.instructions.size());
      json.field("arena_bytes", method.arena_bytes());
      json.field("lower_bound_bytes", compiled.lower_bounds[index]);
      json.field("delegate_calls", delegate_calls_in(method));
      json.objects("undelegated", undelegated_of(compiled, index++),
                   [&](const UndelegatedOperator& op) { write_undelegated_fields(json, op); });
    });
    json.field("runtime_version", to_string(made.needs.release));
    json.field("runtime_version_causes", made.needs.causes);
    json.text_or_null("faster_target", made.faster_target);
    const std::vector<StateBuffer> shared = shared_buffers_in(compiled);
    json.objects("shared_state", shared, [&](const StateBuffer& buffer) {
      json.field("name", buffer.name);
      json.field("type", type_string(buffer.initial_value));
      json.field("bytes", buffer.initial_value.nbytes());
      json.field("methods", users_of(buffer, compiled));
    });
    json.array("mismatched_state", compiled.state.mismatched,
               [&](const std::string& name) { json.value(name); });
    json.field(kAppSetting, !shared.empty());
    json.object_or_null("quantization", made.quantization, [&](const quantizer::Report& report) {
      write_quantization_fields(json, report);
    });
    json.object_or_null("llm", compiled.llm,
                        [&](const compiler::LlmSummary& llm) { write_llm_fields(json, llm); });
    if (!made.dump.empty()) json.field("dump", made.dump);
  });
}

}  // namespace etlens::commands
