// Compiled as target.cpp is, and also for the targets that only add a dot-product instruction.
#include <etlens/ops/tuned/simd/integer_products.h>

namespace etlens::simd::ETLENS_SIMD_TARGET {

constinit const IntegerKernels kIntegerKernels = {
    .tile_rows = kInt8TileRows,
    .words_per_quad = kParts,
    .stage_quads = stage_quads,
    .stage_blocks = stage_blocks,
    .multiply_int8 = multiply_int8,
    .multiply_int4 = multiply_int4,
    .finish_int8_panel = finish_int8_panel,
    .finish_int4_panel = finish_int4_panel,
    .widen_int8_panel = widen_int8_panel,
    .widen_int4_panel = widen_int4_panel,
    .quantize = quantize,
    .quantize_dynamically = quantize_dynamically,
    .dequantize = dequantize,
    .requantize = requantize,
    .add = add,
    .multiply = multiply,
    .clamp = clamp_levels,
    .pool_max = pool_max,
    .average = average,
};

}  // namespace etlens::simd::ETLENS_SIMD_TARGET
