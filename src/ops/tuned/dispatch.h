// Which build of the SIMD kernels runs.
#pragma once

#include <string_view>
#include <vector>

#include <etlens/ops/tuned/simd/integer_kernels.h>

namespace etlens::tuned {

/// The builds that this CPU can run, the fastest last.
std::vector<const simd::Kernels*> usable_targets();

/// The fastest, unless the environment variable ETLENS_SIMD names another.
const simd::Kernels& kernels();
inline const simd::IntegerKernels& integer_kernels() { return *kernels().integers; }

/// Switches the whole process to the target of this name. Throws if the CPU cannot run it.
void use_target(std::string_view name);

}  // namespace etlens::tuned
