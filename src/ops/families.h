// The built-in operators. Each function that takes a table adds those of one file.
#pragma once

#include <etlens/ops/common_traits.h>
#include <etlens/ops/operator_table.h>

namespace etlens {

/// For an operator that graphs have but no kernel computes, an entry with nothing but its traits
/// and `is_random`. Null if it is unknown.
const Operator* find_composite(const OpName& name);

void add_prim_operators(OperatorTable& table);  // Sizes, scalars and aliases.

// math/: elementwise operators, reductions, scans and sorting.
void add_unary_operators(OperatorTable& table);
void add_arithmetic_operators(OperatorTable& table);
void add_logic_operators(OperatorTable& table);
void add_reduction_operators(OperatorTable& table);
void add_ordering_operators(OperatorTable& table);
void add_complex_kernels(OperatorTable& table);  // For operators that the table has.

// data/: making, copying, viewing and indexing.
namespace movement {
void add_factory_operators(OperatorTable& table);
void add_copy_operators(OperatorTable& table);
void add_slice_operators(OperatorTable& table);
void add_rearranging_operators(OperatorTable& table);
void add_pad_operators(OperatorTable& table);
void add_gather_and_scatter_operators(OperatorTable& table);
void add_subscript_operators(OperatorTable& table);
}  // namespace movement

// layers/: what networks are made of.
namespace layers {
void add_matmul(OperatorTable& table);
void add_convolution(OperatorTable& table);
void add_pooling(OperatorTable& table);
void add_normalization(OperatorTable& table);
void add_resampling(OperatorTable& table);
void add_quantization(OperatorTable& table);
void add_quantized_weights(OperatorTable& table);
void add_attention(OperatorTable& table);
void add_llm_layers(OperatorTable& table);
void add_fourier_transforms(OperatorTable& table);
void add_cortex_m_operators(OperatorTable& table);
}  // namespace layers

// tuned/: SIMD kernels, and fused operators.
namespace tuned {
void add_quantized_maps(OperatorTable& table);
void add_quantized_products(OperatorTable& table);
void tune_attention(OperatorTable& table);
void tune_convolution(OperatorTable& table);
void tune_elementwise(OperatorTable& table);
void tune_matmul(OperatorTable& table);
void tune_movement(OperatorTable& table);
void tune_normalization(OperatorTable& table);
void tune_pooling(OperatorTable& table);
void tune_reductions(OperatorTable& table);
void tune_resampling(OperatorTable& table);
}  // namespace tuned

}  // namespace etlens
