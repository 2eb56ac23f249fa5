// Compiled once for each target, with its flags and with ETLENS_SIMD_TARGET for a namespace.
#include <etlens/ops/tuned/simd/halves.h>
#include <etlens/ops/tuned/simd/integer_kernels.h>
#include <etlens/ops/tuned/simd/maps.h>
#include <etlens/ops/tuned/simd/products.h>
#include <etlens/ops/tuned/simd/rows.h>
#include <etlens/ops/tuned/simd/transposes.h>
#include <etlens/ops/tuned/simd/windows.h>

namespace etlens::simd::ETLENS_SIMD_TARGET {

constinit const Kernels kKernels = {
    .name = HWY_TARGET == HWY_NEON ? "neon" : HWY_STR(ETLENS_SIMD_TARGET),
    .integers = &kIntegerKernels,
    .tile_rows = kTileRows,
    .multiply_panel = multiply_panel,
    .multiply_row_float16 = multiply_row<load_float16>,
    .multiply_row_bfloat16 = multiply_row<load_bfloat16>,
    .convolve_depthwise = convolve_depthwise,
    .pool_max = pool_max,
    .pool_average = pool_average,
    .map = map,
    .select = select,
    .compare = compare,
    .negate = negate,
    .softmax = softmax,
    .moments = moments,
    .normalize = normalize,
    .reduce_row = reduce_row,
    .reduce_columns = reduce_columns,
    .copy_matrix = copy_matrix,
    .widen_float16 = widen<load_float16>,
    .widen_bfloat16 = widen<load_bfloat16>,
    .narrow_float16 = narrow_float16,
    .narrow_bfloat16 = narrow_bfloat16,
};

}  // namespace etlens::simd::ETLENS_SIMD_TARGET
