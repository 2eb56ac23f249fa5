// The names by which ExecuTorch's TextLLMRunner finds its way in a program.
#pragma once

#include <string_view>

#include <etlens/program/program.h>

namespace etlens::llm_contract {

// A method that takes tokens, and perhaps their positions, and returns logits. The prompt goes to
// `kForward` or else `kPrefill`, and each later token to `kDecode` or else the same method.
constexpr std::string_view kForward = "forward";
constexpr std::string_view kPrefill = "prefill";
constexpr std::string_view kDecode = "decode";
// The runner gives each method its own memory, so a `kDecode` would not see the prompt in its
// cache. Under this name the runner passes it by, and an app that shares the memory can call it.
constexpr std::string_view kSharedDecode = "decode_shared";

// Methods that return constants.
constexpr std::string_view kMostTokens = "get_max_seq_len";  // In one call.
constexpr std::string_view kContext = "get_max_context_len";
constexpr std::string_view kTakesManyTokens = "enable_dynamic_shape";
constexpr std::string_view kHasCache = "use_kv_cache";
constexpr std::string_view kHasFusedAttention = "use_sdpa_with_kv_cache";
constexpr std::string_view kVocabulary = "get_vocab_size";
constexpr std::string_view kEndTokens = "get_eos_ids";

inline bool is_followed_by(const Program* program) {
  return program != nullptr && program->find_method(kMostTokens) != nullptr;
}

}  // namespace etlens::llm_contract
