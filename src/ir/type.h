// The type of a value of the IR.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <etlens/core/tensor.h>
#include <etlens/graph/size_expression.h>

namespace etlens::ir {

using Shape = std::vector<SizeExpression>;

inline Shape shape_of(const Dims& sizes) { return {sizes.begin(), sizes.end()}; }

/// The real number that an integer stands for is `(integer - zero point) * scale`.
struct Quantization {
  /// Along each dimension, how many elements share a scale and a zero point; zero for all of them.
  /// It is empty if the whole tensor does.
  Dims block;
  Tensor scales;
  std::optional<Tensor> zero_points;  // Absent for zeros.
  int64_t min = 0;                    // Of the integers.
  int64_t max = 0;

  friend bool operator==(const Quantization& a, const Quantization& b);
};

/// Of a tensor, or of a number that is known only at run time.
struct Type {
  DType dtype = DType::Float32;  // For a number: Bool, Int64 or Float64.
  Shape sizes;                   // Two sizes with equal expressions are equal in every call.
  std::optional<SizeExpression> number;  // Absent for a tensor.
  Dims bounds;                           // The largest sizes, for which memory is planned.
  Dims dim_order;                        // Empty for a contiguous tensor.
  std::shared_ptr<const Quantization> quantization;

  static Type of(DType dtype, const Dims& sizes) { return {dtype, shape_of(sizes), {}, sizes}; }

  bool is_tensor() const { return !number; }
  bool is_static() const;
  size_t dynamic_size_count() const;
  size_t rank() const { return sizes.size(); }
  uint64_t max_bytes() const { return element_count(bounds) * size_of(dtype); }

  /// Keeps the bounds, but for those of static sizes.
  void set_sizes(Shape new_sizes);

  /// For an integer, if it has a bound. No memory is planned by it, so it may be loose.
  std::optional<int64_t> largest_integer() const;

  /// A tensor without data, at the largest sizes.
  Tensor layout() const;
};

/// "f32[s0, 3]", "i8[4] scale 0.5", or "i64" for a number.
std::string to_string(const Type& type);

}  // namespace etlens::ir
