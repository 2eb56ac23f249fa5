#pragma once

#include <string_view>

namespace etlens {

/// Whether ExecuTorch 1.6 has the operator in its portable, optimized or quantized kernels.
bool is_in_stock_runtime(std::string_view name);

}  // namespace etlens
