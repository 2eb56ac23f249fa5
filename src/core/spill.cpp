#include <etlens/core/error.h>
#include <etlens/core/file.h>
#include <etlens/core/spill.h>

namespace etlens {

Tensor spilled(const Tensor& tensor) {
  if (!tensor.is_contiguous() || tensor.numel() == 0) return tensor;
  try {
    const auto write = [&](OutputFile& file) { file.write(tensor.data, tensor.nbytes()); };
    return Tensor::view(tensor.dtype, tensor.sizes, tensor.strides, map_scratch_file(write), 0);
  } catch (const Error&) {
    return tensor;
  }
}

void release_pages_of(const Tensor& tensor) {
  if (tensor.data != nullptr) release_pages({tensor.data, tensor.span_bytes(), tensor.owner});
}

}  // namespace etlens
