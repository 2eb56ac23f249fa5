// Copying a matrix whose strides differ from those of its destination.
#pragma once

#include <etlens/ops/tuned/simd/vectors.h>

namespace etlens::simd::ETLENS_SIMD_TARGET {

/// Each round moves one bit of an element's lane number to its vector number, and one back.
ETLENS_INLINE inline void transpose([[maybe_unused]] Floats (&square)[kLanes]) {
#if HWY_TARGET != HWY_SCALAR
  ETLENS_UNROLL
  for (int64_t bit = 1; bit < kLanes; bit *= 2) {
    Floats dealt[kLanes];
    ETLENS_UNROLL
    for (int64_t i = 0; i < kLanes / 2; ++i) {
      dealt[i] = hn::ConcatEven(kFloats, square[2 * i + 1], square[2 * i]);
      dealt[kLanes / 2 + i] = hn::ConcatOdd(kFloats, square[2 * i + 1], square[2 * i]);
    }
    ETLENS_UNROLL
    for (int64_t i = 0; i < kLanes; ++i) square[i] = dealt[i];
  }
#endif
}

ETLENS_INLINE inline void transpose_square(float* to, int64_t to_stride, const float* from,
                                           int64_t from_stride, int64_t rows, int64_t columns) {
  Floats square[kLanes];
  ETLENS_UNROLL
  for (int64_t i = 0; i < kLanes; ++i) {
    square[i] = i < columns ? load(from + i * from_stride, rows) : splat(0);
  }
  transpose(square);
  ETLENS_UNROLL
  for (int64_t i = 0; i < kLanes; ++i) {
    if (i < rows) store(square[i], to + i * to_stride, columns);
  }
}

inline void copy_matrix(float* to, int64_t to_stride, const float* from, int64_t row_stride,
                        int64_t column_stride, int64_t rows, int64_t columns) {
  if (column_stride == 1) {
    for (int64_t row = 0; row < rows; ++row) {
      for_each_vector(columns, [&](int64_t start, int64_t lanes) ETLENS_INLINE {
        store(load(from + row * row_stride + start, lanes), to + row * to_stride + start, lanes);
      });
    }
  } else if (row_stride == 1) {
    for (int64_t row = 0; row < rows; row += kLanes) {
      for (int64_t column = 0; column < columns; column += kLanes) {
        float* const target = to + row * to_stride + column;
        const float* const source = from + column * column_stride + row;
        if (row + kLanes <= rows && column + kLanes <= columns) {
          transpose_square(target, to_stride, source, column_stride, kLanes, kLanes);
        } else {
          transpose_square(target, to_stride, source, column_stride, rows - row, columns - column);
        }
      }
    }
  } else {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        __builtin_memcpy(to + row * to_stride + column,
                         from + row * row_stride + column * column_stride, sizeof(float));
      }
    }
  }
}

}  // namespace etlens::simd::ETLENS_SIMD_TARGET
