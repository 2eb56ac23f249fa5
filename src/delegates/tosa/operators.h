#pragma once

#include <etlens/delegates/payload.h>

namespace etlens::tosa {

struct OperatorFacts : LayerKind {
  /// A letter for each slot of its attributes: l a list of int32, n an int32, b a bool, e an
  /// element in the input's dtype, and p how it treats a NaN.
  std::string_view attributes;
};

/// In the order of their numbers, from 1.
std::span<const OperatorFacts> known_operators();

/// For "tosa.CONV2D.default" and so on. A rule takes the operator's inputs, its attributes but for
/// a `p`, and then the dtype of its result. Where the inputs may be any number, they are one list.
const compiler::Rules& operator_rules();

}  // namespace etlens::tosa
