// Rows of levels times one panel of int8 or int4 weights.
#pragma once

#include <etlens/ops/tuned/simd/dot.h>
#include <etlens/ops/tuned/simd/functions.h>

namespace etlens::simd::ETLENS_SIMD_TARGET {

constexpr int kInt8TileRows = kLanes == 16 ? 8 : kLanes == 8 ? 6 : kLanes == 4 ? 5 : 2;
// Without an instruction for bytes, a taller tile would only take minutes to compile.
constexpr int kInt4TileRows = kParts == kQuad ? 1 : kLanes == 16 ? 6 : 4;
constexpr int64_t kQuadBytes = kQuad * kPanelWidth;  // Of all of a panel's columns.
constexpr int64_t kCacheLine = 64;
constexpr int64_t kPrefetchDistance = 2048;

/// A tile of few rows is wider, so that it reads its panel in one pass.
constexpr int tile_vectors(int rows) { return kLanes == 16 || (kLanes == 8 && rows > 2) ? 2 : 4; }

template <class Body, class Sum>
ETLENS_INLINE inline const Body* body_of(const PanelHead<Sum>* head) {
  return reinterpret_cast<const Body*>(head + 1);
}

ETLENS_INLINE inline Integers splat_word(const void* word) {
  int32_t value = 0;
  __builtin_memcpy(&value, word, sizeof value);
  return hn::Set(kIntegers, value);
}

template <int kBytes>
ETLENS_INLINE inline void prefetch_ahead(const void* address) {
  ETLENS_UNROLL
  for (int line = 0; line < kBytes; line += kCacheLine) {
    __builtin_prefetch(static_cast<const char*>(address) + kPrefetchDistance + line);
  }
}

ETLENS_INLINE inline Integers nibbles_of(Integers words, int half) {
  return (half == 0 ? words : hn::ShiftRight<4>(words)) & hn::Set(kIntegers, 0x0F0F0F0F);
}

ETLENS_INLINE inline Integers sum_of_bytes(Integers words) {
  return byte_of(words, 0) + byte_of(words, 1) + byte_of(words, 2) + byte_of(words, 3);
}

ETLENS_INLINE inline Floats scales_of(const Int4Block& block, int64_t column) {
  return hn::BitCast(kFloats, hn::ShiftLeft<16>(load_integers(block.scales + column)));
}

inline void stage_quads(const int8_t* levels, int64_t quads, void* staged) {
  auto* const words = static_cast<int32_t*>(staged);
  const int64_t whole = quads - quads % kLanes;
  for (int64_t quad = 0; quad < whole; quad += kLanes) {
    stage_vector(levels + quad * kQuad, words + quad * kParts);
  }
  int8_t last_levels[kLanes * kQuad] = {};
  int32_t last_words[kLanes * kParts];
  __builtin_memcpy(last_levels, levels + whole * kQuad, (quads - whole) * kQuad);
  stage_vector(last_levels, last_words);
  __builtin_memcpy(words + whole * kParts, last_words, (quads - whole) * kParts * sizeof(int32_t));
}

inline void stage_blocks(const int8_t* levels, int64_t count, StagedBlock* block) {
  for (int64_t first = 0; first < count; first += kBlock, ++block) {
    if (first + kBlock <= count) {
      __builtin_memcpy(block->levels, levels + first, kBlock);
    } else {
      *block = {};
      __builtin_memcpy(block->levels, levels + first, count - first);
    }
    Integers sum = hn::Zero(kIntegers);
    for (int64_t i = 0; i < kBlock; i += kLanes) sum += load_integers(block->levels + i);
    block->offset = -8 * hn::GetLane(hn::SumOfLanes(kIntegers, sum));
  }
}

template <int kRows>
HWY_NOINLINE void sum_int8_tile(const LevelProduct& product, int64_t first_row,
                                const int32_t* starts, int32_t (*tile)[kPanelWidth]) {
  constexpr int kVectors = tile_vectors(kRows);
  const Rows& left = product.left;
  const float* rows[kRows];
  ETLENS_UNROLL
  for (int row = 0; row < kRows; ++row) {
    const int64_t index = first_row + row;
    rows[row] = left.data + (left.row_offsets ? left.row_offsets[index] : index * left.stride);
  }
  for (int64_t column = 0; column < product.columns; column += kVectors * kLanes) {
    Integers sums[kRows][kVectors];
    ETLENS_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) {
      sums[i / kVectors][i % kVectors] = load_words(starts + column + i % kVectors * kLanes);
    }
    const int8_t* quads =
        body_of<int8_t>(static_cast<const PanelHead<int32_t>*>(product.panel)) + column * kQuad;
    for (int64_t run = 0; run < left.run_count; ++run) {
      const int64_t begin = left.run_offsets != nullptr ? left.run_offsets[run] : 0;
      const int64_t end = begin + left.run_length;
      for (int64_t word = begin; word != end; word += kParts, quads += kQuadBytes) {
        prefetch_ahead<kVectors * kLanes * kQuad>(quads);
        ETLENS_UNROLL
        for (int part = 0; part < kParts; ++part) {
          Integers weights[kVectors];
          ETLENS_UNROLL
          for (int vector = 0; vector < kVectors; ++vector) {
            weights[vector] = part_of(load_words(quads + vector * kLanes * kQuad), part);
          }
          ETLENS_UNROLL
          for (int row = 0; row < kRows; ++row) {
            const Integers input = splat_word(rows[row] + word + part);
            ETLENS_UNROLL
            for (int vector = 0; vector < kVectors; ++vector) {
              sums[row][vector] = dot(sums[row][vector], input, weights[vector]);
            }
          }
          asm("" : "+r"(quads));  // Loading the weights anew is cheaper than keeping them.
        }
      }
    }
    ETLENS_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) {
      hn::StoreU(sums[i / kVectors][i % kVectors], kIntegers,
                 tile[i / kVectors] + column + i % kVectors * kLanes);
    }
  }
}

template <int kRows>
HWY_NOINLINE void sum_int4_tile(const LevelProduct& product, int64_t first_row,
                                float (*tile)[kPanelWidth]) {
  constexpr int kVectors = tile_vectors(kRows);
  const int64_t blocks = product.left.stride * sizeof(float) / sizeof(StagedBlock);
  const auto* inputs = reinterpret_cast<const StagedBlock*>(product.left.data) + first_row * blocks;
  const auto* panel = body_of<Int4Block>(static_cast<const PanelHead<float>*>(product.panel));
  __builtin_memset(tile, 0, kRows * sizeof *tile);
  for (int64_t column = 0; column < product.columns; column += kVectors * kLanes) {
    for (int64_t block = 0; block < blocks; ++block) {
      if (column == 0) prefetch_ahead<sizeof(Int4Block)>(panel + block);
      Integers partials[kRows][kVectors];
      ETLENS_UNROLL
      for (int i = 0; i < kRows * kVectors; ++i) {
        partials[i / kVectors][i % kVectors] = hn::Zero(kIntegers);
      }
      ETLENS_UNROLL
      for (int quad = 0; quad < kBlock / kQuad; ++quad) {
        Integers nibbles[kVectors];
        ETLENS_UNROLL
        for (int vector = 0; vector < kVectors; ++vector) {
          nibbles[vector] = nibbles_of(
              load_words(panel[block].nibbles[quad / 2] + column + vector * kLanes), quad % 2);
        }
        ETLENS_UNROLL
        for (int row = 0; row < kRows; ++row) {
          const Integers input = splat_word(inputs[row * blocks + block].levels + quad * kQuad);
          ETLENS_UNROLL
          for (int vector = 0; vector < kVectors; ++vector) {
            partials[row][vector] = dot_nibbles(partials[row][vector], input, nibbles[vector]);
          }
        }
      }
      ETLENS_UNROLL
      for (int vector = 0; vector < kVectors; ++vector) {
        const int64_t at = column + vector * kLanes;
        const Floats scales = scales_of(panel[block], at);
        ETLENS_UNROLL
        for (int row = 0; row < kRows; ++row) {
          const Integers sum = total_of(partials[row][vector]) +
                               hn::Set(kIntegers, inputs[row * blocks + block].offset);
          store(hn::MulAdd(to_floats(sum), scales, load(tile[row] + at)), tile[row] + at);
        }
      }
    }
  }
}

template <int kRows>
struct RowCount {
  static constexpr int kValue = kRows;
};

template <int kRows, class Visit>
ETLENS_INLINE inline void with_row_count(int64_t rows, const Visit& visit) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return with_row_count<kRows - 1>(rows, visit);
  }
  visit(RowCount<kRows>());
}

/// Calls `visit(first, count)` for even shares of the rows.
template <int kMostRows, class Visit>
ETLENS_INLINE inline void for_each_tile(int64_t rows, const Visit& visit) {
  const int64_t tiles = (rows + kMostRows - 1) / kMostRows;
  if (tiles == 0) return;
  const int64_t least_rows = rows / tiles;
  const int64_t taller_tiles = rows % tiles;
  for (int64_t tile = 0, row = 0; tile < tiles; ++tile) {
    const int64_t count = least_rows + (tile < taller_tiles);
    visit(row, count);
    row += count;
  }
}

/// `sum_at(row, column, zero_point)` gives a tile's sums, less what the zero point adds to them.
template <class SumAt>
ETLENS_INLINE inline void store_floats(const LevelProduct& product, const float* scales,
                                       int64_t first_row, int64_t rows, const SumAt& sum_at) {
  const auto* bias = static_cast<const float*>(product.bias);
  const Scaling* scalings = product.row_scalings + first_row;
  const int64_t stride = product.result_stride;
  float* const result = static_cast<float*>(product.result) + first_row * stride;
  const Floats min = splat(product.min);
  const Floats max = splat(product.max);
  for_each_vector(product.columns, [&](int64_t column, int64_t lanes) ETLENS_INLINE {
    const Floats scale = load(scales + column);
    const Floats start = bias != nullptr ? load(bias + column, lanes) : splat(0);
    for (int64_t row = 0; row < rows; ++row) {
      const Floats sum = sum_at(row, column, scalings[row].zero_point) * splat(scalings[row].scale);
      store(clamp(sum * scale + start, min, max), result + row * stride + column, lanes);
    }
  });
}

inline void multiply_int8(const LevelProduct& shared_product) {
  const LevelProduct product = shared_product;  // A local can stay in registers across stores.
  const auto& head = *static_cast<const PanelHead<int32_t>*>(product.panel);
  const auto excess = [&](int64_t column, int32_t zero_point) ETLENS_INLINE {
    return load_words(head.sums + column) * hn::Set(kIntegers, zero_point + kLevelOffset);
  };
  const bool gives_floats = product.row_scalings != nullptr;
  alignas(kCacheLine) int32_t starts[kPanelWidth] = {};
  for_each_vector(gives_floats ? 0 : product.columns, [&](int64_t column, int64_t lanes) {
    const auto* bias = static_cast<const int32_t*>(product.bias);
    const Integers start =
        bias != nullptr ? load_integers(bias + column, lanes) : hn::Zero(kIntegers);
    hn::StoreU(start - excess(column, product.input_zero_point), kIntegers, starts + column);
  });
  const Rounder round(product.range);

  alignas(kCacheLine) int32_t tile[kInt8TileRows][kPanelWidth];
  for_each_tile<kInt8TileRows>(product.left.count, [&](int64_t first, int64_t rows) ETLENS_INLINE {
    with_row_count<kInt8TileRows>(rows, [&](auto count) {
      sum_int8_tile<decltype(count)::kValue>(shared_product, first, starts, tile);
    });
    if (gives_floats) {
      return store_floats(
          product, head.scales, first, rows,
          [&](int64_t row, int64_t column, int32_t zero_point) ETLENS_INLINE {
            return to_floats(load_words(tile[row] + column) - excess(column, zero_point));
          });
    }
    int8_t* const result = static_cast<int8_t*>(product.result) + first * product.result_stride;
    for_each_vector(product.columns, [&](int64_t column, int64_t lanes) ETLENS_INLINE {
      const Floats scale = load(head.scales + column);
      for (int64_t row = 0; row < rows; ++row) {
        store_integers(round(to_floats(load_words(tile[row] + column)) * scale),
                       result + row * product.result_stride + column, lanes);
      }
    });
  });
}

inline void multiply_int4(const LevelProduct& product) {
  const auto& head = *static_cast<const PanelHead<float>*>(product.panel);
  alignas(kCacheLine) float tile[kInt4TileRows][kPanelWidth];
  for_each_tile<kInt4TileRows>(product.left.count, [&](int64_t first, int64_t rows) {
    with_row_count<kInt4TileRows>(
        rows, [&](auto count) { sum_int4_tile<decltype(count)::kValue>(product, first, tile); });
    store_floats(product, head.scales, first, rows,
                 [&](int64_t row, int64_t column, int32_t zero_point) ETLENS_INLINE {
                   return load(tile[row] + column) -
                          load(head.sums + column) * splat(static_cast<float>(zero_point));
                 });
  });
}

inline void finish_int8_panel(void* panel, int64_t quads) {
  auto* const head = static_cast<PanelHead<int32_t>*>(panel);
  for (int64_t column = 0; column < kPanelWidth; column += kLanes) {
    Integers sum = hn::Zero(kIntegers);
    for (int64_t quad = 0; quad < quads; ++quad) {
      sum += sum_of_bytes(load_words(body_of<int8_t>(head) + quad * kQuadBytes + column * kQuad));
    }
    hn::StoreU(sum, kIntegers, head->sums + column);
  }
}

/// Swaps the bits of `mask` with those that lie `kDistance` above them.
template <int kDistance>
ETLENS_INLINE inline Integers with_bits_swapped(Integers words, int32_t mask) {
  const Integers changes = (words ^ hn::ShiftRight<kDistance>(words)) & hn::Set(kIntegers, mask);
  return words ^ changes ^ hn::ShiftLeft<kDistance>(changes);
}

inline void finish_int4_panel(void* panel, int64_t blocks) {
  auto* const head = static_cast<PanelHead<float>*>(panel);
  auto* const body = reinterpret_cast<Int4Block*>(head + 1);
  for (int64_t column = 0; column < kPanelWidth; column += kLanes) {
    Floats total = splat(0);
    for (Int4Block* block = body; block != body + blocks; ++block) {
      Integers sums = hn::Zero(kIntegers);  // One in each byte, which 8 nibbles cannot overflow.
      for (auto& row : block->nibbles) {
        const Integers words = load_words(row + column);
        sums += nibbles_of(words, 0) + nibbles_of(words, 1);
        const Integers dealt = with_bits_swapped<4>(with_bits_swapped<8>(words, 0xFF00), 0xF000F0);
        hn::StoreU(hn::BitCast(kBits, dealt), kBits, row + column);
      }
      total += to_floats(sum_of_bytes(sums) - hn::Set(kIntegers, 8 * kBlock)) *
               scales_of(*block, column);
    }
    store(total, head->sums + column);
  }
}

inline void widen_int8_panel(const void* panel, int64_t quads, float* to) {
  const auto* head = static_cast<const PanelHead<int32_t>*>(panel);
  const int8_t* from = body_of<int8_t>(head);
  for (int64_t quad = 0; quad < quads; ++quad, from += kQuadBytes, to += kQuad * kPanelWidth) {
    prefetch_ahead<kQuadBytes>(from);
    for (int64_t column = 0; column < kPanelWidth; column += kLanes) {
      const Integers words = load_words(from + column * kQuad);
      const Floats scales = load(head->scales + column);
      ETLENS_UNROLL
      for (int i = 0; i < kQuad; ++i) {
        store(to_floats(byte_of(words, i)) * scales, to + i * kPanelWidth + column);
      }
    }
  }
}

inline void widen_int4_panel(const void* panel, int64_t blocks, float* to) {
  const auto* head = static_cast<const PanelHead<float>*>(panel);
  for (int64_t index = 0; index < blocks; ++index, to += kBlock * kPanelWidth) {
    const Int4Block& block = body_of<Int4Block>(head)[index];
    prefetch_ahead<sizeof(Int4Block)>(&block);
    for (int64_t column = 0; column < kPanelWidth; column += kLanes) {
      const Floats scales = scales_of(block, column) * load(head->scales + column);
      for (int word = 0; word < kBlock / 8; ++word) {
        // With its top bit flipped, a nibble is the level in two's complement.
        const Integers words =
            load_words(block.nibbles[word] + column) ^ hn::Set(kIntegers, ~0x77777777);
        ETLENS_UNROLL
        for (int i = 0; i < 8; ++i) {
          const int shift = 28 - 8 * (i % 4) - 4 * (i / 4);
          store(to_floats(hn::ShiftRight<28>(hn::ShiftLeftSame(words, shift))) * scales,
                to + (8 * word + i) * kPanelWidth + column);
        }
      }
    }
  }
}

}  // namespace etlens::simd::ETLENS_SIMD_TARGET
