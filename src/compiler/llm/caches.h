// A cache is state to which each call adds its tokens' keys or values, at their positions.
#pragma once

#include <etlens/compiler/llm/method_rewriter.h>

namespace etlens::compiler::llm {

struct CacheWrite {
  ir::Id cache;  // As the call starts.
  ir::Op* op = nullptr;
  ir::Argument rows;
  size_t position_dim = 0;
};

/// Each of these gives the new value of its state.
std::vector<CacheWrite> find_cache_writes(const ir::Function& function, const Positions& positions);

/// Lays the cache out as the LLM kernels take it: float32[1, positions, heads, features].
void transpose_cache(ir::StateBuffer& cache, size_t position_dim);

/// After `transpose_cache`. What read the cache now reads a copy in the old layout.
void write_by_kernel(MethodRewriter& method, const CacheWrite& write);

}  // namespace etlens::compiler::llm
