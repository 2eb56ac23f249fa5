// The innermost loops over quantized numbers, under the rules of kernels.h. A level is the integer
// that stands for a real number. Every build gives the same bits.
#pragma once

#include <etlens/ops/tuned/simd/kernels.h>

namespace etlens::simd {

/// A dot-product instruction multiplies four adjacent levels in each lane.
constexpr int64_t kQuad = 4;

/// The int4 levels that share a scale. Their sum of products times a bfloat16 is an exact float.
constexpr int64_t kBlock = 32;

/// The start of a panel of quantized columns. Int8 levels follow as [quad, column, 4], and int4
/// levels as a series of Int4Block.
template <class Sum>
struct PanelHead {
  float scales[kPanelWidth];
  Sum sums[kPanelWidth];  // Of each column, with which the input's zero point is taken out.
};

struct Int4Block {
  uint16_t scales[kPanelWidth];  // In bfloat16.
  /// Each level plus 8. A word's low nibbles are one quad, and its high nibbles the next.
  uint32_t nibbles[kBlock / 8][kPanelWidth];
};

/// What an int4 panel is multiplied with.
struct StagedBlock {
  int8_t levels[kBlock];
  int32_t offset;  // Cancels the 8 in each nibble.
};

/// real = (level - zero_point) * scale
struct Scaling {
  float scale = 1;
  int32_t zero_point = 0;
};

/// level = clamp(round(number) + zero_point, min, max), with ties to even.
struct LevelRange {
  int32_t zero_point = 0;
  int32_t min = INT8_MIN;
  int32_t max = INT8_MAX;
};

/// Staged rows times one panel. `left` counts in words of four bytes.
struct LevelProduct {
  Rows left;
  const void* panel = nullptr;
  int64_t columns = 0;
  const void* bias = nullptr;  // Int32 for an int8 result, and otherwise float. Null for none.
  void* result = nullptr;
  int64_t result_stride = 0;

  // For an int8 result, which only an int8 panel can give.
  int32_t input_zero_point = 0;
  LevelRange range;

  // For a float result.
  const Scaling* row_scalings = nullptr;
  float min = 0;
  float max = 0;
};

/// Adjacent levels, or one that is repeated.
struct LevelRun {
  const int8_t* data = nullptr;
  bool is_repeated = false;
};

/// (bias + x * x_factor + y * y_factor) >> shift
struct FixedPointSum {
  int32_t bias;
  int32_t x_factor;
  int32_t y_factor;
  int shift;
};

/// (x - x_zero_point) * (y - y_zero_point) * scale
struct ScaledProduct {
  int32_t x_zero_point;
  int32_t y_zero_point;
  float scale;
};

struct IntegerKernels {
  int64_t tile_rows;
  int64_t words_per_quad;  // That `stage_quads` writes.

  /// Puts levels in the form that this build multiplies.
  void (*stage_quads)(const int8_t* levels, int64_t quads, void* words);
  void (*stage_blocks)(const int8_t* levels, int64_t count, StagedBlock* blocks);
  void (*multiply_int8)(const LevelProduct&);
  void (*multiply_int4)(const LevelProduct&);

  /// These fill in a panel's sums. The second also reorders nibbles that lie in their plain order.
  void (*finish_int8_panel)(void* panel, int64_t quads);
  void (*finish_int4_panel)(void* panel, int64_t blocks);
  /// To a panel of floats, with a row for each level of whole quads or blocks.
  void (*widen_int8_panel)(const void* panel, int64_t quads, float* to);
  void (*widen_int4_panel)(const void* panel, int64_t blocks, float* to);

  /// Of `input * factor`, to int8 or uint8 as the range says. NaN gives the level 0.
  void (*quantize)(const float* input, float factor, LevelRange, void* levels, int64_t count);
  /// Over the int8 range that just covers the input and zero. Its scale is NaN if there is none.
  Scaling (*quantize_dynamically)(const float* input, int8_t* levels, int64_t count);
  void (*dequantize)(const void* levels, bool is_signed, Scaling, float* result, int64_t count);
  /// (sum + bias) * scale, for [pixels, channels] whole numbers. The bias may be null.
  void (*requantize)(const float* sums, const int32_t* bias, const float* scales, LevelRange,
                     int8_t* result, int64_t pixels, int64_t channels);

  void (*add)(const FixedPointSum&, LevelRange, LevelRun x, LevelRun y, int8_t* result,
              int64_t count);
  void (*multiply)(const ScaledProduct&, LevelRange, LevelRun x, LevelRun y, int8_t* result,
                   int64_t count);
  void (*clamp)(const int8_t* levels, int8_t min, int8_t max, int8_t* result, int64_t count);
  /// As `Kernels::pool_max`, but with the image and the result given apart from the row.
  void (*pool_max)(const WindowRow&, const int8_t* image, int8_t* result);
  /// The mean of [pixels, channels] levels, times `ratio`.
  void (*average)(const int8_t* levels, int64_t pixels, int64_t channels, int32_t input_zero_point,
                  float ratio, LevelRange, int8_t* result);
};

namespace baseline {
extern const IntegerKernels kIntegerKernels;
}
namespace avx2 {
extern const IntegerKernels kIntegerKernels;
}
namespace avx512 {
extern const IntegerKernels kIntegerKernels;
}
namespace avx512vnni {
extern const IntegerKernels kIntegerKernels;
}
namespace neondot {
extern const IntegerKernels kIntegerKernels;
}

}  // namespace etlens::simd
