// A value while a method runs.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include <etlens/core/value.h>

namespace etlens {

/// What a shape rule may do to a tensor.
enum class Sizing : uint8_t {
  Fixed,
  Bounded,        ///< Any sizes of the same rank that fit its capacity.
  Inferred,       ///< It has no memory yet, and takes the rule's dtype as well as its sizes.
  InferredSizes,  ///< Likewise, but it keeps its dtype.
};

struct Slot {
  /// Of integers or of tensors, which may change between calls. Null is an absent tensor.
  using List = std::vector<Slot*>;

  std::variant<None, bool, int64_t, double, std::string, Tensor, List, std::vector<double>> content;

  // These describe a tensor.
  Sizing sizing = Sizing::Fixed;
  bool is_writable = false;
  uint64_t capacity = 0;  // The bytes behind it.
  Dims dim_order;         // Gives its strides when it is resized.

  /// Throws if the tensor may not take these sizes.
  void resize(DType natural_dtype, const Dims& sizes);
};

/// The slot's content, without a copy of a tensor's elements. A list gives None.
Value value_of(const Slot& slot);

/// "f32[2, 3]", "[1, 0]", "2.5".
std::string describe(const Slot& slot);

}  // namespace etlens
