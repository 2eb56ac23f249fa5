#pragma once

#include <etlens/ops/call.h>

namespace etlens::tuned {

/// For a transposed call of aten::convolution on float32, of any rank.
void convolve_transposed(const Call& call);

}  // namespace etlens::tuned
