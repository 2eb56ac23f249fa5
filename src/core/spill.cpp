#include <filesystem>
#include <unistd.h>

#include <etlens/core/file.h>
#include <etlens/core/spill.h>

namespace etlens {

Tensor spilled(const Tensor& tensor) {
  std::error_code no_folder;
  std::string path = std::filesystem::temp_directory_path(no_folder) / "etlens-XXXXXX";
  const int descriptor =
      no_folder || !tensor.is_contiguous() || tensor.numel() == 0 ? -1 : mkstemp(path.data());
  if (descriptor < 0) return tensor;
  unlink(path.c_str());
  const bool is_whole =
      std::cmp_equal(write(descriptor, tensor.data, tensor.nbytes()), tensor.nbytes());
  Tensor mapped = is_whole ? Tensor::view(tensor.dtype, tensor.sizes, tensor.strides,
                                          open_file(format("/dev/fd/{}", descriptor)).bytes, 0)
                           : tensor;
  close(descriptor);
  return mapped;
}

void release_pages_of(const Tensor& tensor) {
  if (tensor.data != nullptr) release_pages({tensor.data, tensor.span_bytes(), tensor.owner});
}

}  // namespace etlens
