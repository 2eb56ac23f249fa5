#include <cstring>

#include <etlens/ops/elements.h>
#include <etlens/ops/promotion.h>
#include <etlens/ops/tuned/copies.h>
#include <etlens/ops/tuned/dispatch.h>
#include <etlens/ops/tuned/runs.h>
#include <etlens/ops/views.h>

namespace etlens::tuned {
namespace {

// The side of the squares in which a transpose goes. Two of them fit in the first-level cache.
constexpr int64_t kTransposeBlock = 64;

template <size_t kSize>
void copy_strided(std::byte* to, int64_t to_step, const std::byte* from, int64_t from_step,
                  int64_t count) {
  for (int64_t i = 0; i < count; ++i) std::memmove(to + i * to_step, from + i * from_step, kSize);
}

// A bad memory plan can make the two overlap, hence memmove.
void copy_run(int64_t size, std::byte* to, int64_t to_step, const std::byte* from,
              int64_t from_step, int64_t count) {
  if (to_step == size && from_step == size) {
    std::memmove(to, from, count * size);
  } else if (to_step == size && from_step == 0) {
    std::memmove(to, from, size);
    for (int64_t done = 1; done < count; done *= 2) {
      std::memcpy(to + done * size, to, std::min(done, count - done) * size);
    }
  } else if (size == 1) {
    copy_strided<1>(to, to_step, from, from_step, count);
  } else if (size == 2) {
    copy_strided<2>(to, to_step, from, from_step, count);
  } else if (size == 4) {
    copy_strided<4>(to, to_step, from, from_step, count);
  } else {
    for (int64_t part = 0; part < size; part += 8) {
      copy_strided<8>(to + part, to_step, from + part, from_step, count);
    }
  }
}

// The destination is dense along the innermost level, and the source along `row_level`.
void copy_transposed(Workspace& workspace, Loops loops, size_t row_level, int64_t size) {
  const Loops::Level across = loops.innermost();
  const Loops::Level down = loops.levels()[row_level];
  loops.coarsen(0, kTransposeBlock);
  loops.coarsen(row_level, kTransposeBlock);
  const auto copy_matrix = kernels().copy_matrix;
  const int64_t cost =
      std::min(kTransposeBlock, across.size) * std::min(kTransposeBlock, down.size);
  loops.run(workspace, 2 * cost, [&](const Loops::Pointers& at, int64_t blocks, const auto& index) {
    const int64_t rows = std::min(kTransposeBlock, down.size - index[row_level] * kTransposeBlock);
    for (int64_t block = 0; block < blocks; ++block) {
      const int64_t first = block * kTransposeBlock;
      const int64_t columns =
          std::min(kTransposeBlock, across.size - index[0] * kTransposeBlock - first);
      std::byte* const to = at[0] + first * size;
      const std::byte* const from = at[1] + first * across.steps[1];
      if (size == sizeof(float)) {
        copy_matrix(reinterpret_cast<float*>(to), down.steps[0] / size,
                    reinterpret_cast<const float*>(from), 1, across.steps[1] / size, rows, columns);
        continue;
      }
      // The inner loop goes along the longer side, as an image may have just three channels.
      for (int64_t column = 0; rows > columns && column < columns; ++column) {
        copy_run(size, to + column * size, down.steps[0], from + column * across.steps[1], size,
                 rows);
      }
      for (int64_t row = 0; rows <= columns && row < rows; ++row) {
        copy_run(size, to + row * down.steps[0], size, from + row * size, across.steps[1], columns);
      }
    }
  });
}

}  // namespace

bool converts_quickly(DType to, DType from) {
  if (to != DType::Float32) return is_half(to) && from == DType::Float32;
  return is_half(from) || from == DType::Int8 || from == DType::UInt8;
}

void convert_run(DType to_dtype, std::byte* to, DType from_dtype, const std::byte* from,
                 int64_t count) {
  const simd::Kernels& simd = kernels();
  if (is_half(to_dtype)) {
    const auto narrow = to_dtype == DType::Float16 ? simd.narrow_float16 : simd.narrow_bfloat16;
    narrow(reinterpret_cast<const float*>(from), reinterpret_cast<uint16_t*>(to), count);
  } else if (is_half(from_dtype)) {
    const auto widen = from_dtype == DType::Float16 ? simd.widen_float16 : simd.widen_bfloat16;
    widen(reinterpret_cast<const uint16_t*>(from), reinterpret_cast<float*>(to), count);
  } else {
    simd.integers->dequantize(from, from_dtype == DType::Int8, {}, reinterpret_cast<float*>(to),
                              count);
  }
}

void copy(Workspace& workspace, const Tensor& to, const Tensor& from) {
  if (to.numel() == 0) return;
  if (converts_quickly(to.dtype, from.dtype)) {
    return map_run_by_run(workspace, to, from,
                          [&](std::byte* run, const std::byte* source, int64_t count) {
                            convert_run(to.dtype, run, from.dtype, source, count);
                          });
  }
  if (to.dtype != from.dtype) return copy_elements(to, broadcast_to(from, to.sizes));
  const auto size = static_cast<int64_t>(size_of(to.dtype));
  const Loops loops(std::array{&to, &from});
  const Loops::Level& inner = loops.innermost();
  if (inner.steps[0] == size && inner.steps[1] > size) {
    for (size_t level = 1; level < loops.levels().size(); ++level) {
      if (loops.levels()[level].steps[1] == size) {
        return copy_transposed(workspace, loops, level, size);
      }
    }
  }
  loops.run(workspace, 1, [&](const Loops::Pointers& at, int64_t count, const auto&) {
    copy_run(size, at[0], inner.steps[0], at[1], inner.steps[1], count);
  });
}

void fill(Workspace& workspace, const Tensor& tensor, const Scalar& value) {
  if (tensor.numel() == 0) return;
  alignas(16) std::byte bytes[16] = {};
  const Tensor element{tensor.dtype, {}, {}, bytes};
  store(element, 0, value);
  copy(workspace, tensor, element);
}

void copy_padded(Workspace& workspace, const Tensor& to, const Tensor& from, const Dims& start,
                 const Scalar& value) {
  Tensor inside = to;
  for (const int64_t dim : memory_order(to)) {
    if (from.sizes[dim] == to.sizes[dim]) continue;
    const int64_t end = start[dim] + from.sizes[dim];
    fill(workspace, narrowed(inside, dim, 0, start[dim]), value);
    fill(workspace, narrowed(inside, dim, end, to.sizes[dim] - end), value);
    inside = narrowed(inside, dim, start[dim], from.sizes[dim]);
  }
  copy(workspace, inside, from);
}

Tensor scratch_tensor(Workspace& workspace, DType dtype, const Dims& sizes) {
  const uint64_t bytes = checked_multiply(element_count(sizes), size_of(dtype));
  return {dtype, sizes, contiguous_strides(sizes), workspace.scratch<std::byte>(bytes).data()};
}

Tensor scratch_like(Workspace& workspace, DType dtype, const Tensor& like) {
  Tensor tensor = scratch_tensor(workspace, dtype, like.sizes);
  if (!like.is_contiguous()) tensor.strides = dense_strides(like.sizes, memory_order(like));
  return tensor;
}

bool has_layout(const Tensor& tensor, Layout layout) {
  if (layout == Layout::Contiguous || tensor.rank() == 0) return tensor.is_contiguous();
  return tensor.strides.back() == 1 || tensor.sizes.back() == 1;
}

Tensor staged(Workspace& workspace, const Tensor& tensor, Layout layout) {
  if (has_layout(tensor, layout)) return tensor;
  Tensor stand_in = scratch_tensor(workspace, tensor.dtype, tensor.sizes);
  copy(workspace, stand_in, tensor);
  return stand_in;
}

Tensor widened(Workspace& workspace, const Tensor& tensor) {
  if (!is_half(tensor.dtype)) return tensor;
  // What is repeated is converted only once.
  Tensor distinct = tensor;
  for (size_t dim = 0; dim < tensor.rank(); ++dim) {
    if (tensor.strides[dim] == 0) distinct.sizes[dim] = std::min<int64_t>(tensor.sizes[dim], 1);
  }
  const Tensor floats = scratch_like(workspace, DType::Float32, distinct);
  copy(workspace, floats, distinct);
  return broadcast_to(floats, tensor.sizes);
}

Tensor as_pixels(const Tensor& image) {
  return permuted(image.rank() == 3 ? unsqueezed(image, 0) : image, {0, 2, 3, 1});
}

const float* staged_floats(Workspace& workspace, const Tensor* tensor) {
  return tensor != nullptr ? floats_of(staged(workspace, widened(workspace, *tensor))) : nullptr;
}

bool are_floats(std::initializer_list<const Tensor*> tensors) {
  return std::all_of(tensors.begin(), tensors.end(), [](const Tensor* tensor) {
    return tensor == nullptr || (tensor->dtype == DType::Float32 && tensor->numel() > 0);
  });
}

}  // namespace etlens::tuned
