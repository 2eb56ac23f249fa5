#pragma once

#include <initializer_list>

#include <etlens/core/tensor.h>
#include <etlens/ops/tuned/simd/kernels.h>
#include <etlens/ops/workspace.h>

namespace etlens::tuned {

/// Applies a formula to float32 inputs that broadcast to `result`, which must have elements.
void map(Workspace& workspace, const simd::Formula& formula, const Tensor& result,
         std::initializer_list<const Tensor*> inputs);

}  // namespace etlens::tuned
