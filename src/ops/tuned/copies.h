// Fast copies, and the scratch tensors that give a kernel the layout that it needs.
#pragma once

#include <etlens/ops/call.h>

namespace etlens::tuned {

/// Whether there is a fast conversion: from 8-bit integers to float32, or between that and halves.
bool converts_quickly(DType to, DType from);

/// Such a conversion, of adjacent elements.
void convert_run(DType to_dtype, std::byte* to, DType from_dtype, const std::byte* from,
                 int64_t count);

/// `from` must broadcast to `to`. If the dtypes differ, it converts.
void copy(Workspace& workspace, const Tensor& to, const Tensor& from);
void fill(Workspace& workspace, const Tensor& tensor, const Scalar& value);

/// Copies `from` into `to` from the index `start` on, and fills the rest with `value`.
void copy_padded(Workspace& workspace, const Tensor& to, const Tensor& from, const Dims& start,
                 const Scalar& value);

/// A contiguous tensor of arbitrary contents.
Tensor scratch_tensor(Workspace& workspace, DType dtype, const Dims& sizes);

/// A dense tensor of arbitrary contents, with the sizes and the dim order of `like`.
Tensor scratch_like(Workspace& workspace, DType dtype, const Tensor& like);

/// What a kernel needs of a tensor's strides.
enum class Layout {
  Contiguous,
  DenseRows,  ///< The last dimension's elements are adjacent.
};

bool has_layout(const Tensor& tensor, Layout layout);

/// `tensor` itself if it has the layout, and otherwise a copy.
Tensor staged(Workspace& workspace, const Tensor& tensor, Layout layout = Layout::Contiguous);

/// Calls `write(const Tensor&)` with `result` if it has the layout, and otherwise with a stand-in,
/// which is then copied to it.
template <class Write>
void write_staged(Workspace& workspace, const Tensor& result, Layout layout, const Write& write) {
  const bool is_direct = has_layout(result, layout);
  const Tensor target = is_direct ? result : scratch_tensor(workspace, result.dtype, result.sizes);
  write(target);
  if (!is_direct) copy(workspace, result, target);
}

/// `tensor` itself unless it is of half precision, and otherwise a float32 copy in its dim order.
Tensor widened(Workspace& workspace, const Tensor& tensor);

/// As `write_staged`, but `write` gets float32 even if the result is of half precision.
template <class Write>
void write_floats(Workspace& workspace, const Tensor& result, Layout layout, const Write& write) {
  if (result.dtype == DType::Float32) return write_staged(workspace, result, layout, write);
  const Tensor target = scratch_tensor(workspace, DType::Float32, result.sizes);
  write(target);
  copy(workspace, result, target);
}

/// An [N, C, H, W] or [C, H, W] tensor viewed as [N, H, W, C].
Tensor as_pixels(const Tensor& image);

inline float* floats_of(const Tensor& tensor) { return reinterpret_cast<float*>(tensor.data); }
inline int8_t* levels_of(const Tensor& tensor) { return reinterpret_cast<int8_t*>(tensor.data); }

/// The elements of an optional tensor as float32 in row-major order, or null.
const float* staged_floats(Workspace& workspace, const Tensor* tensor);

/// What most tuned kernels ask of their tensors: each is absent, or float32 and not empty.
bool are_floats(std::initializer_list<const Tensor*> tensors);

}  // namespace etlens::tuned
