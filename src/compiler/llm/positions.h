// The values that depend only on where a call's tokens lie in the text: masks, the indices of a
// cache, and rotations. Models spell these in many ways, so they are told by running them.
#pragma once

#include <set>

#include <etlens/ir/function.h>

namespace etlens::compiler::llm {

/// One call, with `count` tokens from position `start` on.
struct Step {
  int64_t start = 0;
  int64_t count = 1;
};

class Positions {
 public:
  /// Throws unless the function's inputs are tokens and perhaps positions, as the runner gives
  /// them.
  explicit Positions(const ir::Function& function);

  ir::Id tokens() const { return tokens_; }
  std::optional<ir::Id> positions() const { return positions_; }

  const SizeExpression& count() const { return function_.type(tokens_).sizes[1]; }
  int64_t most_count() const { return function_.type(tokens_).bounds[1]; }

  /// Whether the step alone decides it.
  bool decides(const ir::Argument& argument) const;

  /// Of an argument that the step decides. Throws if its calls fail.
  Value value_at(const ir::Argument& argument, Step step) const;
  Tensor tensor_at(const ir::Argument& argument, Step step) const;

  /// Long steps that cover a context, or as much of it as `most_positions` allows, and then short
  /// ones at and across their edges, which show if a token's value depends on the others in its
  /// call.
  std::vector<Step> steps_in(int64_t context, int64_t most_positions = INT64_MAX) const;

 private:
  Value evaluate(ir::Id id, Step step, std::map<ir::Id, Value>& known) const;

  const ir::Function& function_;
  ir::Id tokens_{};
  std::optional<ir::Id> positions_;
  std::set<ir::Id> decided_;
};

}  // namespace etlens::compiler::llm
