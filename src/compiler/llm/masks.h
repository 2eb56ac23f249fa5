// Which keys each token sees.
#pragma once

#include <etlens/compiler/llm/positions.h>

namespace etlens::compiler::llm {

/// A softmax takes a score so far below the others as no key at all.
constexpr double kHiddenScore = -1e4;

struct Mask {
  enum class Kind { Added, ShowsWhereTrue, HidesWhereTrue };

  ir::Id value;
  Kind kind = Kind::Added;

  auto operator<=>(const Mask&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// How many keys a token sees under all the masks, ending with its own: `context` if they are just
/// causal. Throws the reason if they do anything else.
int64_t window_of(std::span<const Mask> masks, const Positions& positions, int64_t context);

}  // namespace etlens::compiler::llm
