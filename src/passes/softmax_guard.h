// PyTorch's attention gives zeros for a row that is wholly masked, where a softmax gives NaN:
//
//     where(not any(not scores == -inf), 0, softmax(scores))
#pragma once

#include <etlens/ir/function.h>

namespace etlens::ir {

/// The `where` that guards this softmax, or null.
Op* find_softmax_guard(const Function& function, const Op& softmax);

}  // namespace etlens::ir
