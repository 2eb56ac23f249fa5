// Feeds a text to a program, as ExecuTorch's TextLLMRunner does.
#pragma once

#include <set>

#include <etlens/runtime/module.h>

namespace etlens {

/// The tokens and their positions. An input with room for just one position gets the first.
std::vector<Value> inputs_of_step(std::span<const int64_t> tokens, int64_t start,
                                  int64_t room_for_positions);

class LanguageModel {
 public:
  /// Loads the methods. `module` must outlive it. Throws if they take no tokens.
  explicit LanguageModel(Module& module);

  /// The most tokens that it can be fed, if the program says.
  std::optional<int64_t> context() const { return context_; }
  bool ends_text(int64_t token) const { return end_tokens_.contains(token); }

  /// Throws for a token that is not in the vocabulary.
  void check_tokens(std::span<const int64_t> tokens) const;

  /// Appends the tokens to the text. Returns logits whose last row is for the next token, and which
  /// hold until the next call.
  Tensor feed(std::span<const int64_t> tokens);

  /// The next token is at position 0.
  void start_anew() { text_.clear(); }

  /// The one that `feed` called last.
  const std::string& method_name() const { return called_->method().name; }

 private:
  std::vector<int64_t> integers_from(std::string_view method);
  void call(std::span<const int64_t> tokens, int64_t start);

  Module& module_;
  Executable* prompt_method_;
  Executable* step_method_;
  Executable* called_;
  int64_t most_tokens_ = 1;  // In one call.
  std::optional<int64_t> context_;
  std::set<int64_t> end_tokens_;
  std::vector<int64_t> text_;
};

}  // namespace etlens
