// What the quantizer must know of a target.
#pragma once

#include <etlens/ir/function.h>
#include <etlens/targets/scheme.h>

namespace etlens {

/// How a call in float32 runs if its tensors are rounded to int8.
struct IntegerForm {
  enum class Kind {
    OwnRange,    ///< The result may have any range.
    Activation,  ///< The same, for a function of one number.
    SameRange,   ///< The inputs and the result must have one range.
    View,        ///< It rearranges the integers, and needs no conversion around it.
  };

  Kind kind = Kind::OwnRange;
  std::vector<ir::Id> inputs;  // Without a weight or a bias.
  ir::Id result;               // That of a clamp after the call, if its kernel does that too.
};

struct QuantizationRules {
  /// The quantizer works between so many of the target's passes and the rest.
  size_t passes_before = 0;
  /// Whether a linear layer or a convolution in float32 has a kernel for that scheme.
  bool (*has_kernel)(const ir::Function&, const ir::Op& layer, Scheme) = nullptr;
  /// Whether a dynamic scheme gives its input a range for each token or pixel, not for each image.
  bool (*has_range_for_each_row)(const ir::Function&, const ir::Op& layer) = nullptr;
  /// Nothing for a call that has no int8 kernel.
  std::optional<IntegerForm> (*integer_form)(const ir::Function&, const ir::Op&) = nullptr;
};

}  // namespace etlens
