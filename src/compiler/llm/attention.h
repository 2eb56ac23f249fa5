// Finds attention over a cache, however it is spelled:
//
//     softmax(queries @ keys.T * scale + masks) @ values
#pragma once

#include <etlens/compiler/compile.h>
#include <etlens/compiler/llm/method_rewriter.h>

namespace etlens::compiler::llm {

/// Makes each such attention that is causal, perhaps within a window, one `custom_sdpa`. Returns
/// the others. The caches must be written by `update_cache`.
std::vector<LlmSummary::SlowAttention> fuse_cached_attention(MethodRewriter& method);

}  // namespace etlens::compiler::llm
