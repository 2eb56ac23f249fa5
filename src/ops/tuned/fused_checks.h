// The checks that the fused operators share.
#pragma once

#include <etlens/ops/call.h>
#include <etlens/ops/tuned/simd/integer_kernels.h>

namespace etlens::tuned {

/// These accept null, for an optional argument that is absent.
void require_dtype(const Tensor* tensor, DType dtype, std::string_view name);
inline void require_float(const Tensor* tensor, std::string_view name) {
  require_dtype(tensor, DType::Float32, name);
}

/// Also throws if the program has planned another dtype.
void shape_result_as(const Call& call, DType dtype, const Dims& sizes);

/// Gives a fused layer a result of `sizes`, and checks what it takes: the input, the packed
/// operand, the bias and the residual, at the arguments 0, 1, 3 and 4.
void shape_fused_layer(const Call& call, const Dims& sizes, const Dims& packed_sizes,
                       std::string_view packed_name);

/// An argument that must fit in int8, and a list of three such.
int32_t level_at(const Call& call, size_t index);
simd::LevelRange level_range_at(const Call& call, size_t index);

/// An epilogue with the checked activation, min and max that start at the argument `index`.
simd::Epilogue activation_at(const Call& call, size_t index);

}  // namespace etlens::tuned
