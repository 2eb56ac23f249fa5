// Activations that a program spells out as several elementwise operators.
#pragma once

#include <optional>

#include <etlens/ops/tuned/fused.h>
#include <etlens/runtime/tuning/draft.h>

namespace etlens::tuning {

struct SpelledActivation {
  Activation activation;
  Task* last;  // Removing it removes the rest.
};

/// SiLU, hardswish or GPT-2's GELU of `x`, if nothing else reads `x` or a step on the way.
std::optional<SpelledActivation> find_spelled_activation(Draft& draft, ValueId x);

}  // namespace etlens::tuning
