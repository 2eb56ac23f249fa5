// What is known of a value while a graph is lowered.
#pragma once

#include <optional>
#include <vector>

#include <etlens/core/tensor.h>
#include <etlens/graph/size_expression.h>

namespace etlens::compiler {

using Shape = std::vector<SizeExpression>;

struct ValueFacts {
  DType dtype = DType::Float32;  // For a number: Bool, Int64 or Float64.
  Shape sizes;
  std::optional<SizeExpression> number;  // Absent for a tensor.
  std::optional<Tensor> constant;

  bool is_tensor() const { return !number; }
};

inline Shape shape_of(const Dims& sizes) { return {sizes.begin(), sizes.end()}; }

}  // namespace etlens::compiler
