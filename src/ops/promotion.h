// PyTorch's rules for the dtype in which operands meet.
#pragma once

#include <array>
#include <optional>

#include <etlens/ops/call.h>

namespace etlens {

/// The least dtype that holds both, as `torch.promote_types`. Throws if there is none.
DType promote(DType a, DType b);

/// Bool, i64 or f32: what a tensor made from this number would have.
DType dtype_of(const Scalar& scalar);

/// Itself if it is floating or complex, and otherwise f32: the dtype of a sine or of a true
/// quotient.
inline DType floating_dtype(DType dtype) { return is_inexact(dtype) ? dtype : DType::Float32; }

inline bool is_float8(DType dtype) { return is_floating(dtype) && size_of(dtype) == 1; }
inline bool is_half(DType dtype) { return dtype == DType::Float16 || dtype == DType::BFloat16; }

/// `torch.result_type`. Tensors outrank those of no dimensions, which outrank scalars, and a lower
/// rank counts only if it is of a higher kind: floating over integer over bool.
class Promotion {
 public:
  Promotion& add(const Tensor& tensor) { return add(tensor.rank() > 0 ? 0 : 1, tensor.dtype); }
  Promotion& add(const Scalar& scalar) { return add(2, dtype_of(scalar)); }

  /// Bool, if nothing was added.
  DType dtype() const;

 private:
  Promotion& add(size_t rank, DType dtype);

  std::array<std::optional<DType>, 3> by_rank_;
};

/// The value that an element of `dtype` would hold.
double rounded_to(DType dtype, double value);
int64_t rounded_to(DType dtype, int64_t value);

}  // namespace etlens
