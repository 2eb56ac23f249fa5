// Fast copies, and the scratch tensors that give a kernel the layout that it needs.
#pragma once

#include <etlens/ops/call.h>

namespace etlens::tuned {

/// `from` must broadcast to `to`. It is fast if the dtypes agree, and otherwise converts.
void copy(Workspace& workspace, const Tensor& to, const Tensor& from);
void fill(Workspace& workspace, const Tensor& tensor, const Scalar& value);

/// Copies `from` into `to` from the index `start` on, and fills the rest with `value`.
void copy_padded(Workspace& workspace, const Tensor& to, const Tensor& from, const Dims& start,
                 const Scalar& value);

/// A contiguous tensor of arbitrary contents.
Tensor scratch_tensor(Workspace& workspace, DType dtype, const Dims& sizes);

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

/// An [N, C, H, W] or [C, H, W] tensor viewed as [N, H, W, C].
Tensor as_pixels(const Tensor& image);

inline float* floats_of(const Tensor& tensor) { return reinterpret_cast<float*>(tensor.data); }

/// The elements of an optional tensor in row-major order, or null.
const float* staged_floats(Workspace& workspace, const Tensor* tensor);

/// What most tuned kernels ask of their tensors: each is absent, or float32 and not empty.
bool are_floats(std::initializer_list<const Tensor*> tensors);

}  // namespace etlens::tuned
