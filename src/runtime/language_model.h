// Feeds a text to a program, as ExecuTorch's TextLLMRunner does.
#pragma once

#include <array>
#include <functional>
#include <set>

#include <etlens/runtime/module.h>

namespace etlens {

/// The tokens and their positions. An input with room for just one position gets the first.
std::vector<Value> inputs_of_step(std::span<const int64_t> tokens, int64_t start,
                                  int64_t room_for_positions);

class LanguageModel {
 public:
  /// Calls a method, and returns its first output, which must hold until the next call.
  using Call = std::function<Value(const Method& method, std::span<const Value> inputs)>;

  /// `program` must outlive it. Throws if its methods take no tokens.
  LanguageModel(const Program& program, Call call);
  /// On etlens's executor, where it loads the methods.
  explicit LanguageModel(Module& module);

  /// The one for the prompt and the one for each later token, which may be the same.
  std::array<const Method*, 2> methods() const { return {prompt_method_, step_method_}; }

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
  const std::string& method_name() const { return called_->name; }

 private:
  std::vector<int64_t> integers_from(std::string_view method);
  Value call(std::span<const int64_t> tokens, int64_t start);

  const Program& program_;
  Call call_;
  const Method* prompt_method_;
  const Method* step_method_;
  const Method* called_;
  int64_t most_tokens_ = 1;  // In one call.
  std::optional<int64_t> context_;
  std::set<int64_t> end_tokens_;
  std::vector<int64_t> text_;
};

}  // namespace etlens
