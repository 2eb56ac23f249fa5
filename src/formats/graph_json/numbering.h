// Graph JSON numbers its enumerations differently from programs and operators.
#pragma once

#include <array>

#include <etlens/core/dtype.h>

namespace etlens {

/// ExecuTorch's schema is a fork of PyTorch's, and numbers some dtypes differently.
enum class GraphDialect { ExecuTorch, PyTorch };

/// Both throw for what the dialect lacks.
DType dtype_from_json(int64_t number, GraphDialect dialect);
int64_t dtype_to_json(DType dtype, GraphDialect dialect);

constexpr int64_t kJsonStridedLayout = 7;

/// What an operator takes for each memory format of the JSON. The first stands for unknown.
constexpr std::array<int64_t, 5> kJsonMemoryFormats = {0, 0, 2, 3, 1};

}  // namespace etlens
