// Half precision, through the tuned kernels for float32.
#pragma once

#include <etlens/ops/operator.h>

namespace etlens::tuned {

/// Runs the operator's tuned kernel on float32 copies of a call's float16 or bfloat16 tensors, and
/// rounds each result once, as PyTorch does. Returns false, having written nothing, for other
/// calls.
bool run_in_float32(const Operator& op, const Call& call);

}  // namespace etlens::tuned
