// Rows times one packed panel: the inner loop of every matrix product and dense convolution.
#pragma once

#include <etlens/ops/tuned/simd/maps.h>

namespace etlens::simd::ETLENS_SIMD_TARGET {

// A tile of sums, a row of the panel and one element of the left must fit in the registers.
constexpr int kTileRows = kLanes == 16 ? 8 : kLanes == 8 ? 6 : kLanes == 4 ? 5 : 3;
constexpr int kTileVectors = kLanes >= 8 ? 2 : 4;
constexpr int64_t kTileColumns = kTileVectors * kLanes;
constexpr int64_t kFloatsPerCacheLine = 16;

/// Memory to ask for while a tile is computed: `step` more elements for each row of the panel.
struct Prefetch {
  const float* next;
  int64_t step;
};

template <int kRows, int kVectors>
HWY_NOINLINE void multiply_tile(const PanelProduct& product, int64_t first_row,
                                int64_t first_column, Prefetch prefetch) {
  const Rows& left = product.left;
  const int64_t columns = product.columns - first_column;
  const auto lanes_of = [&](int vector) { return greater(columns - vector * kLanes, 0); };

  Floats sums[kRows][kVectors];
  ETLENS_UNROLL
  for (int vector = 0; vector < kVectors; ++vector) {
    const float* bias = product.epilogue.bias;
    const Floats start =
        bias != nullptr ? load(bias + first_column + vector * kLanes, lanes_of(vector)) : splat(0);
    ETLENS_UNROLL
    for (int row = 0; row < kRows; ++row) sums[row][vector] = start;
  }

  const float* rows[kRows];
  ETLENS_UNROLL
  for (int row = 0; row < kRows; ++row) {
    const int64_t index = first_row + row;
    rows[row] = left.data + (left.row_offsets ? left.row_offsets[index] : index * left.stride);
  }

  const float* panel = product.panel + first_column;
  for (int64_t run = 0; run < left.run_count; ++run) {
    const int64_t begin = left.run_offsets != nullptr ? left.run_offsets[run] : 0;
    const int64_t end = begin + left.run_length;
    for (int64_t k = begin; k != end; ++k, panel += kPanelWidth, prefetch.next += prefetch.step) {
      __builtin_prefetch(prefetch.next, 0, 2);
      __builtin_prefetch(prefetch.next + kFloatsPerCacheLine, 0, 2);
      Floats right[kVectors];
      ETLENS_UNROLL
      for (int vector = 0; vector < kVectors; ++vector) {
        right[vector] = load(panel + vector * kLanes);
      }
      ETLENS_UNROLL
      for (int row = 0; row < kRows; ++row) {
        const Floats element = splat(rows[row][k]);
        ETLENS_UNROLL
        for (int vector = 0; vector < kVectors; ++vector) {
          sums[row][vector] = hn::MulAdd(element, right[vector], sums[row][vector]);
        }
      }
    }
  }

  // Copies, as the compiler must assume that a store of a vector changes anything in memory.
  const Epilogue epilogue = product.epilogue;
  const int64_t stride = product.result_stride;
  float* const result = product.result;
  const auto finish = [&](bool is_whole) ETLENS_INLINE {
    ETLENS_UNROLL
    for (int row = 0; row < kRows; ++row) {
      ETLENS_UNROLL
      for (int vector = 0; vector < kVectors; ++vector) {
        const int64_t column = first_column + vector * kLanes;
        const int64_t lanes = is_whole ? kLanes : lanes_of(vector);
        store(finish_sum(sums[row][vector], epilogue, first_row + row, column, lanes),
              result + (first_row + row) * stride + column, lanes);
      }
    }
  };
  columns >= kVectors* kLanes ? finish(true) : finish(false);
}

/// Picks the tile that has `rows` rows.
template <int kRows = kTileRows>
ETLENS_INLINE inline void multiply_rows(const PanelProduct& product, int64_t first_row,
                                        int64_t rows, int64_t first_column, Prefetch prefetch) {
  if constexpr (kRows > 1) {
    if (rows < kRows) {
      return multiply_rows<kRows - 1>(product, first_row, rows, first_column, prefetch);
    }
  }
  if constexpr (kLanes == 16) {
    if (product.columns <= kLanes) return multiply_tile<kRows, 1>(product, first_row, 0, prefetch);
  }
  multiply_tile<kRows, kTileVectors>(product, first_row, first_column, prefetch);
}

// Weights come from main memory. A lone tile fetches a little ahead of where it reads. Several
// tiles find their panel in the cache, as those of the panel before each fetched a share of it.
inline void multiply_panel(const PanelProduct& product) {
  constexpr int64_t kStreamingDistance = 32 * kPanelWidth;
  const int64_t depth = product.left.run_count * product.left.run_length;
  const int64_t row_tiles = (product.left.count + kTileRows - 1) / kTileRows;
  const int64_t tiles = row_tiles * ((product.columns + kTileColumns - 1) / kTileColumns);
  if (tiles == 0) return;
  Prefetch prefetch{product.panel, 0};
  if (tiles == 1) {
    prefetch = {product.panel + kStreamingDistance, kPanelWidth};
  } else if (product.next_panel != nullptr) {
    prefetch = {product.next_panel, (kPanelWidth + tiles - 1) / tiles};
  }

  // The rows are shared evenly, as a tile of very few cannot keep the multipliers busy.
  const int64_t least_rows = product.left.count / row_tiles;
  const int64_t taller_tiles = product.left.count % row_tiles;
  for (int64_t tile = 0, row = 0; tile < row_tiles; ++tile) {
    const int64_t rows = least_rows + (tile < taller_tiles);
    for (int64_t column = 0; column < product.columns; column += kTileColumns) {
      multiply_rows(product, row, rows, column, prefetch);
      prefetch.next += prefetch.step * depth;
    }
    finish_rows(product.epilogue.activation, product.result + row * product.result_stride,
                product.result_stride, rows, product.columns);
    row += rows;
  }
}

// With one row, widening a panel beforehand would take longer than the product.
template <auto kLoad>
void multiply_row(const PanelProduct& product, const uint16_t* panel) {
  constexpr int kVectors = kPanelWidth / kLanes;
  constexpr int64_t kStreamingDistance = 32 * kPanelWidth;
  float totals[kPanelWidth] = {};
  if (product.epilogue.bias != nullptr) {
    __builtin_memcpy(totals, product.epilogue.bias, product.columns * sizeof(float));
  }
  Floats sums[kVectors];
  ETLENS_UNROLL
  for (int vector = 0; vector < kVectors; ++vector) sums[vector] = load(totals + vector * kLanes);
  for (int64_t k = 0; k < product.left.run_length; ++k, panel += kPanelWidth) {
    __builtin_prefetch(panel + kStreamingDistance);
    const Floats element = splat(product.left.data[k]);
    ETLENS_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) {
      sums[vector] = hn::MulAdd(element, kLoad(panel + vector * kLanes, kLanes), sums[vector]);
    }
  }
  ETLENS_UNROLL
  for (int vector = 0; vector < kVectors; ++vector) store(sums[vector], totals + vector * kLanes);
  for_each_vector(product.columns, [&](int64_t column, int64_t lanes) {
    store(finish_sum(load(totals + column), product.epilogue, 0, column, lanes),
          product.result + column, lanes);
  });
  finish_rows(product.epilogue.activation, product.result, 0, 1, product.columns);
}

}  // namespace etlens::simd::ETLENS_SIMD_TARGET
