#include <etlens/commands/result_views.h>
#include <etlens/runtime/trace_labels.h>
#include <etlens/views/plain_text.h>

namespace etlens::commands {
namespace {

std::string_view stop_key(Generation::Stop stop) {
  if (stop == Generation::Stop::MaxNew) return "max_new";
  return stop == Generation::Stop::Eos ? "eos" : "context";
}

double prefill_rate(const Generation& made) {
  return 1e3 * static_cast<double>(made.prompt_tokens) / made.first_token_ms;
}

std::optional<double> decode_rate(const Generation& made) {
  if (made.tokens.size() < 2) return std::nullopt;
  return 1e3 * static_cast<double>(made.tokens.size() - 1) / made.decode_ms;
}

}  // namespace

std::string llm_text(const compiler::LlmSummary& llm, const Terminal& terminal) {
  std::string text = terminal.bold("As a language model") + "\n";
  text += fact_line("context", format("{}, and at most {} in one call",
                                      counted(llm.context, "token"), with_commas(llm.most_tokens)));
  if (llm.cache_bytes > 0) text += fact_line("cache", byte_size(llm.cache_bytes) + " of memory");
  if (llm.fast_attention > 0) {
    text += fact_line("attention", format("{} only the context that is in use",
                                          llm.fast_attention == 1
                                              ? "1 layer reads"
                                              : format("{} layers read", llm.fast_attention)));
  }
  if (llm.uses_kernels)
    text += fact_line("kernels", "the app must link the LLM ones; --no-llm-kernels needs none");
  std::map<std::string, std::vector<std::string>> modules;  // By reason.
  for (const auto& slow : llm.slow_attention) modules[slow.reason].push_back(slow.module);
  for (const auto& [reason, names] : modules) {
    text +=
        format("\nAttention{}{} stays as it is, which is right but slower: {}.\n",
               names[0].empty() ? "" : " in " + printable(names[0]),
               names.size() > 1 ? format(" and {} more", names.size() - 1) : "", printable(reason));
  }
  return text;
}

void write_llm_fields(JsonWriter& json, const compiler::LlmSummary& llm) {
  json.field("context", llm.context);
  json.field("max_tokens", llm.most_tokens);
  json.field("vocabulary", llm.vocabulary);
  json.field("cache_bytes", llm.cache_bytes);
  json.field("uses_llm_kernels", llm.uses_kernels);
  json.field("fast_attention", llm.fast_attention);
  json.objects("slow_attention", llm.slow_attention, [&](const auto& slow) {
    json.field("module", slow.module);
    json.field("reason", slow.reason);
  });
}

std::string generation_text(const Generation& made) {
  std::string text = fact_line(
      "prefill", format("{}, {} a second; the first new one came after {} ms",
                        counted(made.prompt_tokens, "token"), short_number(prefill_rate(made)),
                        short_number(made.first_token_ms)));
  if (const std::optional<double> rate = decode_rate(made)) {
    text += fact_line("decode", format("{}, {} a second", counted(made.tokens.size() - 1, "token"),
                                       short_number(*rate)));
  }
  text += fact_line("loading", short_number(made.load_ms) + " ms");
  if (made.seed) text += fact_line("seed", std::to_string(*made.seed));
  if (made.ran_on.runtime != kOwnRuntime) {
    text += fact_line("runtime",
                      printable(format("{} on {}", made.ran_on.runtime, made.ran_on.device)));
  }
  if (const auto bytes = made.ran_on.peak_memory_bytes)
    text += fact_line("memory", byte_size(*bytes) + " at most");
  return text + fact_line("stopped", made.stop == Generation::Stop::Eos ? "at an end token"
                                     : made.stop == Generation::Stop::Context
                                         ? "as the context is full"
                                         : "at --max-new");
}

std::string generation_json(const Generation& made) {
  return json_document([&](JsonWriter& json) {
    json.array("tokens", made.tokens, [&](int64_t token) { json.value(token); });
    json.field("prompt_tokens", made.prompt_tokens);
    json.field("stop", stop_key(made.stop));
    json.field("seed", made.seed);
    write_fields(json, made.ran_on);
    json.field("load_ms", made.load_ms);
    json.field("first_token_ms", made.first_token_ms);
    json.field("prefill_per_s", prefill_rate(made));
    json.field("decode_per_s", decode_rate(made));
  });
}

}  // namespace etlens::commands
