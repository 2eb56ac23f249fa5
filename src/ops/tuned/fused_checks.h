// The checks that the fused operators share.
#pragma once

#include <etlens/ops/call.h>
#include <etlens/ops/tuned/simd/kernels.h>

namespace etlens::tuned {

/// Accepts null, for an optional argument that is absent.
void require_float(const Tensor* tensor, std::string_view name);

/// Checks what a fused layer with a result of `sizes` takes: the input, the packed operand, the
/// bias and the residual, at the arguments 0, 1, 3 and 4.
void require_fused_operands(const Call& call, const Dims& sizes, const Dims& packed_sizes,
                            std::string_view packed_name);

/// Also throws if the program has planned another dtype.
void shape_float_result(const Call& call, const Dims& sizes);

/// An epilogue with the checked activation, min and max that start at the argument `index`.
simd::Epilogue activation_at(const Call& call, size_t index);

}  // namespace etlens::tuned
