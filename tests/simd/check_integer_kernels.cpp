// Checks one target's integer kernels against scalar arithmetic, to the bit. It needs nothing else
// of etlens. It prints what tells the targets apart, and then each disagreement.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdio>
#include <random>
#include <vector>

#include <etlens/ops/tuned/simd/integer_kernels.h>

namespace {

using namespace etlens::simd;
using ETLENS_SIMD_TARGET::kIntegerKernels;
using Levels = std::vector<int8_t>;
using Reals = std::vector<float>;

constexpr LevelRange kRange{-7, -100, 120};
constexpr int64_t kDepth = 3 * kBlock;
int mismatches = 0;

void expect_equal(const char* what, int64_t index, double found, double wanted) {
  if (found == wanted) return;
  std::printf("%s: element %ld is %.9g, not %.9g\n", what, static_cast<long>(index), found, wanted);
  ++mismatches;
}

int draw(int least, int most) {
  static std::mt19937 random;
  return least + static_cast<int>(random() % (most - least + 1));
}

// Long runs of the extremes would saturate any sum that is too narrow.
Levels random_levels(int64_t count, int least = INT8_MIN, int most = INT8_MAX) {
  Levels levels(count);
  for (int64_t i = 0, kind = 0; i < count; ++i) {
    if (i % kBlock == 0) kind = draw(0, 3);
    levels[i] = static_cast<int8_t>(kind == 0 ? least : kind == 1 ? most : draw(least, most));
  }
  return levels;
}

Reals random_reals(int64_t count, float unit) {
  Reals reals(count);
  for (float& real : reals) real = static_cast<float>(draw(-1000, 1000)) * unit;
  return reals;
}

float rounded(float number, LevelRange range = kRange) {
  return std::clamp<float>(std::rint(number) + static_cast<float>(range.zero_point),
                           static_cast<float>(range.min), static_cast<float>(range.max));
}

// What both kinds of panel are multiplied with.
struct Operands {
  Operands(int64_t rows, int64_t columns)
      : input(random_levels(rows * kDepth)),
        bias(random_reals(columns, 0.01F)),
        result(rows * columns) {
    for (const float scale : random_reals(rows, 1e-3F))
      scalings.push_back({scale, draw(-128, 127)});
    product = {.left = {.count = rows},
               .columns = columns,
               .bias = bias.data(),
               .result = result.data(),
               .result_stride = columns,
               .row_scalings = scalings.data(),
               .min = -90,
               .max = 80};
  }

  float finished(float sum, int64_t row, int64_t column, float scale) const {
    return std::clamp(sum * scalings[row].scale * scale + bias[column], product.min, product.max);
  }

  Levels input;
  Reals bias;
  Reals result;
  std::vector<Scaling> scalings;
  LevelProduct product;
};

void check_int8(int64_t rows, int64_t columns) {
  struct {
    PanelHead<int32_t> head;
    int8_t quads[kDepth / kQuad][kPanelWidth][kQuad];
  } panel{};
  const Levels weights = random_levels(kPanelWidth * kDepth);
  std::ranges::copy(random_reals(kPanelWidth, 3e-7F), panel.head.scales);
  for (int64_t i = 0; i < std::ssize(weights); ++i) {
    panel.quads[i % kDepth / kQuad][i / kDepth][i % kQuad] = weights[i];
  }
  kIntegerKernels.finish_int8_panel(&panel, kDepth / kQuad);
  Operands with(rows, columns);
  const int64_t words = kDepth / kQuad * kIntegerKernels.words_per_quad;
  Reals staged(rows * words);
  kIntegerKernels.stage_quads(with.input.data(), rows * kDepth / kQuad, staged.data());
  with.product.left = {staged.data(), rows, words, words};
  with.product.panel = &panel;
  kIntegerKernels.multiply_int8(with.product);

  const std::vector<int32_t> bias(columns, draw(-9999, 9999));
  const int32_t zero_point = draw(-128, 127);
  Levels levels(rows * columns);
  kIntegerKernels.multiply_int8({with.product.left, &panel, columns, bias.data(), levels.data(),
                                 columns, zero_point, kRange});
  for (int64_t i = 0; i < rows * columns; ++i) {
    const int64_t row = i / columns;
    const int64_t column = i % columns;
    const auto sum = [&](int32_t zero, int32_t total) {
      for (int64_t k = 0; k < kDepth; ++k)
        total += (with.input[row * kDepth + k] - zero) * weights[column * kDepth + k];
      return static_cast<float>(total);
    };
    const float scale = panel.head.scales[column];
    expect_equal("static int8", i, levels[i], rounded(sum(zero_point, bias[column]) * scale));
    expect_equal("dynamic int8", i, with.result[i],
                 with.finished(sum(with.scalings[row].zero_point, 0), row, column, scale));
  }

  Reals wide(kDepth * kPanelWidth);
  kIntegerKernels.widen_int8_panel(&panel, kDepth / kQuad, wide.data());
  for (int64_t i = 0; i < std::ssize(wide); ++i) {
    const int64_t column = i % kPanelWidth;
    expect_equal(
        "wide int8", i, wide[i],
        static_cast<float>(weights[column * kDepth + i / kPanelWidth]) * panel.head.scales[column]);
  }
}

void check_int4(int64_t rows, int64_t columns) {
  constexpr int64_t kBlocks = kDepth / kBlock;
  struct {
    PanelHead<float> head;
    Int4Block blocks[kBlocks];
  } panel{};
  const Levels weights = random_levels(kPanelWidth * kDepth, -8, 7);
  std::ranges::copy(random_reals(kPanelWidth, 1e-3F), panel.head.scales);
  for (int64_t i = 0; i < std::ssize(weights); ++i) {
    Int4Block& block = panel.blocks[i % kDepth / kBlock];
    block.scales[i / kDepth] = static_cast<uint16_t>(draw(0x3B00, 0x3D00));
    block.nibbles[i % kBlock / 8][i / kDepth] |= static_cast<uint32_t>(weights[i] + 8)
                                                 << 4 * (i % 8);
  }
  const auto scale_of = [&](int64_t block, int64_t column) {
    return std::bit_cast<float>(uint32_t{panel.blocks[block].scales[column]} << 16);
  };
  kIntegerKernels.finish_int4_panel(&panel, kBlocks);
  Operands with(rows, columns);
  std::vector<StagedBlock> staged(rows * kBlocks);
  kIntegerKernels.stage_blocks(with.input.data(), rows * kDepth, staged.data());
  with.product.left = {reinterpret_cast<const float*>(staged.data()), rows,
                       kBlocks * sizeof(StagedBlock) / sizeof(float)};
  with.product.panel = &panel;
  kIntegerKernels.multiply_int4(with.product);
  for (int64_t i = 0; i < rows * columns; ++i) {
    const int64_t row = i / columns;
    const int64_t column = i % columns;
    float products = 0;
    float weight_sum = 0;
    for (int64_t block = 0; block < kBlocks; ++block) {
      int32_t sums[2] = {};
      for (int64_t k = block * kBlock; k < (block + 1) * kBlock; ++k) {
        sums[0] += with.input[row * kDepth + k] * weights[column * kDepth + k];
        sums[1] += weights[column * kDepth + k];
      }
      products += static_cast<float>(sums[0]) * scale_of(block, column);
      weight_sum += static_cast<float>(sums[1]) * scale_of(block, column);
    }
    const float sum = products - weight_sum * static_cast<float>(with.scalings[row].zero_point);
    expect_equal("int4", i, with.result[i],
                 with.finished(sum, row, column, panel.head.scales[column]));
  }

  Reals wide(kDepth * kPanelWidth);
  kIntegerKernels.widen_int4_panel(&panel, kBlocks, wide.data());
  for (int64_t i = 0; i < std::ssize(wide); ++i) {
    const int64_t column = i % kPanelWidth;
    const int64_t k = i / kPanelWidth;
    expect_equal("wide int4", i, wide[i],
                 static_cast<float>(weights[column * kDepth + k]) *
                     (scale_of(k / kBlock, column) * panel.head.scales[column]));
  }
}

void check_conversions(int64_t count) {
  Reals reals = random_reals(count, 0.25F);
  Levels levels(count);
  Reals back(count);
  const Scaling scaling = kIntegerKernels.quantize_dynamically(reals.data(), levels.data(), count);
  kIntegerKernels.dequantize(levels.data(), true, scaling, back.data(), count);
  const float range =
      std::max(std::ranges::max(reals), 0.0F) - std::min(std::ranges::min(reals), 0.0F);
  const float factor = range > 0 ? 255 / range : 1;
  expect_equal("dynamic scale", count, scaling.scale, 1 / factor);
  for (int64_t i = 0; i < count; ++i) {
    expect_equal("dynamic level", i, levels[i], rounded(reals[i] * factor, {scaling.zero_point}));
    expect_equal("dequantized", i, back[i],
                 static_cast<float>(levels[i] - scaling.zero_point) * scaling.scale);
    expect_equal("within a step", i, std::abs(back[i] - reals[i]) <= scaling.scale, 1);
  }

  reals[count / 2] = NAN;
  expect_equal(
      "no scale", count,
      std::isnan(kIntegerKernels.quantize_dynamically(reals.data(), levels.data(), count).scale),
      1);
  constexpr LevelRange kUnsigned{131, 0, 255};
  std::vector<uint8_t> bytes(count);
  kIntegerKernels.quantize(reals.data(), 2, kUnsigned, bytes.data(), count);
  kIntegerKernels.dequantize(bytes.data(), false, {}, back.data(), count);
  for (int64_t i = 0; i < count; ++i) {
    expect_equal("uint8", i, back[i], i == count / 2 ? 0 : rounded(reals[i] * 2, kUnsigned));
  }
}

void check_level_maps(int64_t count) {
  const Levels x = random_levels(2 * count);
  const Levels y = random_levels(count);
  const Reals sums = random_reals(2 * count, 1);
  const Reals scales = random_reals(count, 1e-4F);
  const std::vector<int32_t> bias(y.begin(), y.end());
  Levels added(count), multiplied(count), clamped(count), pooled(count), means(count),
      requantized(2 * count);
  kIntegerKernels.add({1 << 19, 700001, -300007, 20}, kRange, {x.data()}, {y.data()}, added.data(),
                      count);
  kIntegerKernels.multiply({3, -9, 0.0125F}, kRange, {x.data()}, {y.data(), true},
                           multiplied.data(), count);
  kIntegerKernels.clamp(x.data(), -5, 99, clamped.data(), count);
  kIntegerKernels.pool_max({nullptr, {1}, {2, 3, 1, 1}, count, 0, 1}, x.data(), pooled.data());
  kIntegerKernels.average(x.data(), 2, count, 4, 0.5F, kRange, means.data());
  kIntegerKernels.requantize(sums.data(), bias.data(), scales.data(), kRange, requantized.data(), 2,
                             count);
  for (int64_t i = 0; i < count; ++i) {
    const int32_t sum = ((1 << 19) + x[i] * 700001 - y[i] * 300007) >> 20;
    expect_equal("add", i, added[i], rounded(static_cast<float>(sum)));
    expect_equal("mul", i, multiplied[i],
                 rounded(static_cast<float>((x[i] - 3) * (y[0] + 9)) * 0.0125F));
    expect_equal("clamp", i, clamped[i], std::clamp<int>(x[i], -5, 99));
    expect_equal("max", i, pooled[i], std::max(x[i], x[count + i]));
    expect_equal("mean", i, means[i],
                 std::rint((x[i] + x[count + i] - 8) / 4.0 + kRange.zero_point));
    expect_equal("requantize", i, requantized[count + i],
                 rounded((sums[count + i] + static_cast<float>(y[i])) * scales[i]));
  }
}

}  // namespace

int main() {
  std::printf("%d rows, %d words\n", static_cast<int>(kIntegerKernels.tile_rows),
              static_cast<int>(kIntegerKernels.words_per_quad));
  for (int64_t columns = 1; columns <= kPanelWidth; ++columns) {
    for (int64_t rows = 1; rows <= kIntegerKernels.tile_rows + 2; ++rows) {
      check_int8(rows, columns);
      check_int4(rows, columns);
    }
    check_conversions(3 * columns);
    check_level_maps(3 * columns);
  }
  return mismatches == 0 ? 0 : 1;
}
