#include <etlens/core/half.h>
#include <etlens/core/os/machine.h>
#include <etlens/ops/promotion.h>
#include <etlens/ops/tuned/copies.h>
#include <etlens/ops/tuned/dispatch.h>
#include <etlens/ops/tuned/panels.h>
#include <etlens/ops/tuned/product.h>
#include <etlens/ops/views.h>

namespace etlens::tuned {
namespace {

using simd::kBlock;
using simd::kQuad;

constexpr int64_t kHeadBytes = sizeof(simd::PanelHead<float>);

int64_t panel_rows(DType dtype, int64_t depth) {
  constexpr int64_t kBlockRows = sizeof(simd::Int4Block) / kPanelWidth;
  if (is_floating(dtype)) return depth;
  return kHeadBytes / kPanelWidth +
         (dtype == DType::Int8 ? align_up(depth, kQuad) : ceil_divide(depth, kBlock) * kBlockRows);
}

Tensor fresh_panels(DType dtype, const Dims& sizes) {
  Tensor packed = Tensor::zeros(dtype, sizes);
  os::prefer_huge_pages({packed.data, packed.nbytes()});
  return packed;
}

// From a row of words for each column, to a row of the panel for each word.
void transpose_words(std::byte* to, const std::byte* from, int64_t row_bytes, int64_t words) {
  kernels().copy_matrix(reinterpret_cast<float*>(to), kPanelWidth,
                        reinterpret_cast<const float*>(from), 1, row_bytes / kQuad, words,
                        kPanelWidth);
}

}  // namespace

Dims packed_matrix_sizes(DType dtype, int64_t depth, int64_t columns) {
  return {panel_count(columns), panel_rows(dtype, depth), kPanelWidth};
}

int64_t panel_bytes(DType dtype, int64_t depth) {
  return panel_rows(dtype, depth) * kPanelWidth * static_cast<int64_t>(size_of(dtype));
}

void require_panel_dtype(const Tensor& packed) {
  const DType dtype = packed.dtype;
  if (dtype != DType::Float32 && !is_half(dtype) && dtype != DType::Int8 && dtype != DType::UInt8) {
    fail("its packed weight cannot be {}", type_string(packed));
  }
}

const std::byte* staged_panels(Workspace& workspace, const Tensor& packed) {
  if (packed.is_contiguous() && reinterpret_cast<uintptr_t>(packed.data) % sizeof(float) == 0) {
    return packed.data;
  }
  const Tensor stand_in = scratch_tensor(workspace, packed.dtype, packed.sizes);
  copy(workspace, stand_in, packed);
  return stand_in.data;
}

Tensor pack_int8(const Tensor& levels, std::span<const float> scales, int64_t groups) {
  Workspace workspace;
  const size_t last = levels.rank() - 1;
  const int64_t outputs = levels.sizes[0] / groups;
  Dims padded = levels.sizes;
  padded[0] = kPanelWidth;
  padded[last] = align_up(padded[last], kQuad);
  const Tensor rows = Tensor::zeros(DType::Int8, padded);
  const int64_t depth = rows.strides[0];
  Dims sizes = packed_matrix_sizes(DType::Int8, depth, outputs);
  if (levels.rank() > 2) sizes.insert(0, groups);
  Tensor packed = fresh_panels(DType::Int8, sizes);

  std::byte* panel = packed.data;
  for (int64_t end = outputs; end <= levels.sizes[0]; end += outputs) {
    for (int64_t first = end - outputs; first < end; first += kPanelWidth) {
      const int64_t count = std::min(kPanelWidth, end - first);
      copy(workspace, narrowed(narrowed(rows, 0, 0, count), last, 0, levels.sizes[last]),
           narrowed(levels, 0, first, count));
      std::memcpy(panel, &scales[first], count * sizeof(float));
      transpose_words(panel + kHeadBytes, rows.data, depth, depth / kQuad);
      integer_kernels().finish_int8_panel(panel, depth / kQuad);
      panel += panel_bytes(DType::Int8, depth);
    }
  }
  return packed;
}

Tensor pack_int4(const Tensor& nibbles, int64_t depth, std::span<const float> scales,
                 const Tensor* group_scales) {
  constexpr std::byte kZeros{0x88};
  Workspace workspace;
  const int64_t outputs = nibbles.sizes[0];
  const int64_t blocks = ceil_divide(depth, kBlock);
  const int64_t row_bytes = blocks * kBlock / 2;
  const Tensor rows = Tensor::zeros(DType::UInt8, {kPanelWidth, row_bytes});
  std::fill_n(rows.data, rows.numel(), kZeros);
  Tensor packed = fresh_panels(DType::UInt8, packed_matrix_sizes(DType::UInt8, depth, outputs));

  std::byte* panel = packed.data;
  for (int64_t first = 0; first < outputs; first += kPanelWidth) {
    const int64_t count = std::min(kPanelWidth, outputs - first);
    copy(workspace, narrowed(narrowed(rows, 0, 0, count), 1, 0, nibbles.sizes[1]),
         narrowed(nibbles, 0, first, count));
    for (int64_t row = 0; depth % 2 != 0 && row < count; ++row) {
      std::byte& pair = rows.data[row * row_bytes + depth / 2];
      pair = (pair & std::byte{0x0F}) | (kZeros & std::byte{0xF0});
    }
    std::memcpy(panel, &scales[first], count * sizeof(float));
    auto* const body = reinterpret_cast<simd::Int4Block*>(panel + kHeadBytes);
    for (int64_t block = 0; block < blocks; ++block) {
      transpose_words(reinterpret_cast<std::byte*>(body[block].nibbles),
                      rows.data + block * kBlock / 2, row_bytes, kBlock / 8);
      if (group_scales == nullptr) {
        std::fill_n(body[block].scales, count, BFloat16(1).bits);
        continue;
      }
      const Dims& strides = group_scales->strides;
      const int64_t group = block * group_scales->sizes[1] / blocks;
      for (int64_t row = 0; row < count; ++row) {
        body[block].scales[row] = load_unaligned<uint16_t>(
            group_scales->data + ((first + row) * strides[0] + group * strides[1]) * 2);
      }
    }
    integer_kernels().finish_int4_panel(panel, blocks);
    panel += panel_bytes(DType::UInt8, depth);
  }
  return packed;
}

void widen_panel(DType dtype, const std::byte* panel, int64_t depth, float* to) {
  if (dtype == DType::Int8) {
    integer_kernels().widen_int8_panel(panel, ceil_divide(depth, kQuad), to);
  } else if (dtype == DType::UInt8) {
    integer_kernels().widen_int4_panel(panel, ceil_divide(depth, kBlock), to);
  } else {
    convert_run(DType::Float32, reinterpret_cast<std::byte*>(to), dtype, panel,
                depth * kPanelWidth);
  }
}

}  // namespace etlens::tuned
