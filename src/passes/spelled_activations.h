// Activations that a program spells out as several elementwise operators.
#pragma once

#include <optional>

#include <etlens/ir/function.h>
#include <etlens/ops/tuned/fused.h>

namespace etlens::ir {

struct SpelledActivation {
  Activation activation;
  Op* last;  // Removing it removes the rest.
};

/// SiLU, hardswish or either GELU of `x`, if nothing else reads `x` or a step on the way.
std::optional<SpelledActivation> find_spelled_activation(const Function& function, Id x);

}  // namespace etlens::ir
