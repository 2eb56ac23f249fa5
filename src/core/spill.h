// Keeps a large model's changed weights and its outputs out of memory.
#pragma once

#include <etlens/core/tensor.h>

namespace etlens {

/// Weights of so many bytes in all are worth the time that spilling takes.
constexpr uint64_t kLargeModelBytes = 200 << 20;

/// The same elements, mapped from a temporary file that has no name, as the export's own weights
/// are from theirs. The tensor itself if no such file can be written.
Tensor spilled(const Tensor& tensor);

/// Hands back the memory of a mapped tensor, which stays readable.
void release_pages_of(const Tensor& tensor);

}  // namespace etlens
