// The innermost float32 loops, which are compiled once for each instruction set.
//
// This header is all that those builds share with the rest of the program. It holds no function
// with a body, since the linker could pick a copy of one that uses instructions the CPU lacks.
// Strides count elements. No kernel allocates, throws or starts a thread.
#pragma once

#include <cstdint>

#include <etlens/ops/tuned/fused.h>

namespace etlens::simd {

/// A matrix is packed as panels of this many columns, each row-major, the last padded with zeros.
constexpr int64_t kPanelWidth = 32;

/// The last steps of a product or a convolution: activation(sum + bias + residual).
struct Epilogue {
  const float* bias = nullptr;      // One per column or channel, or null.
  const float* residual = nullptr;  // Null for none.
  int64_t residual_stride = 0;      // Between rows or pixels.
  Activation activation = Activation::None;
  float min = 0;
  float max = 0;
};

/// The left of a product. A row is `run_count` runs of `run_length` adjacent elements, which lets a
/// convolution read its patches where they lie.
struct Rows {
  const float* data = nullptr;
  int64_t count = 0;
  int64_t stride = 0;
  int64_t run_length = 0;
  int64_t run_count = 1;
  const int64_t* run_offsets = nullptr;  // From the start of a row. Null if there is one run.
  const int64_t* row_offsets = nullptr;  // Replaces `stride`, unless null.
};

struct PanelProduct {
  Rows left;
  const float* panel = nullptr;
  const float* next_panel = nullptr;  // To fetch into the cache meanwhile, or null.
  int64_t columns = 0;                // At most kPanelWidth.
  float* result = nullptr;
  int64_t result_stride = 0;
  Epilogue epilogue;
};

/// How a window moves along one dimension of an image.
struct WindowAxis {
  int64_t extent = 1;  // Of the input.
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;
};

/// One row of the result of sliding a window over a dense [height, width, channels] image.
struct WindowRow {
  const float* image = nullptr;
  WindowAxis vertical;
  WindowAxis horizontal;
  int64_t channels = 0;
  int64_t y = 0;
  int64_t width = 0;  // Of the result.
  float* result = nullptr;
};

struct Averaging {
  bool counts_padding = false;
  int64_t divisor = 0;  // Zero to divide by the window's size.
};

/// Of up to three inputs x, y and z, and two constants a and b. The costly ones come last.
enum class Function : uint8_t {
  AddScaled,  ///< x + a y
  Multiply,
  Divide,
  Minimum,
  Maximum,
  MultiplyAdd,  ///< x y + z
  Clamp,        ///< To between a and b.
  LeakyRelu,    ///< With the slope a.
  Negate,
  Square,
  Cube,
  Reciprocal,
  Sqrt,
  Rsqrt,
  Exp,
  Erf,
  Tanh,
  Sigmoid,
  Gelu,
  GeluTanh,
};

struct Formula {
  Function function;
  float a = 0;
  float b = 0;
};

/// Adjacent elements, or one that is repeated.
struct Run {
  const float* data = nullptr;
  bool is_repeated = false;
};

enum class Softmax : uint8_t {
  Plain,
  Log,
  Safe,  ///< A row that is all -inf gives zeros.
};

enum class Reduction : uint8_t { Sum, Max };

struct Moments {
  float mean;
  float variance;
};

struct IntegerKernels;

struct Kernels {
  const char* name;
  const IntegerKernels* integers;

  /// The rows that `multiply_panel` works on at once.
  int64_t tile_rows;
  void (*multiply_panel)(const PanelProduct&);
  /// For one row of one run, with a panel of half precision in place of the product's own.
  void (*multiply_row_float16)(const PanelProduct&, const uint16_t* panel);
  void (*multiply_row_bfloat16)(const PanelProduct&, const uint16_t* panel);

  /// `weights` is [taps, channels]. The residual starts at this row.
  void (*convolve_depthwise)(const WindowRow&, const float* weights, const Epilogue&);
  /// No window may be empty, and the image must have fewer than 2^31 pixels.
  void (*pool_max)(const WindowRow&, int64_t* indices);
  void (*pool_average)(const WindowRow&, const Averaging&);

  /// `inputs` has as many runs as the function takes.
  void (*map)(const Formula&, const Run* inputs, float* result, int64_t count);
  void (*select)(const uint8_t* conditions, Run chosen, Run other, float* result, int64_t count);
  /// Sets each result to whether `(input == value) == when_equal`.
  void (*compare)(const float* input, float value, bool when_equal, uint8_t* result, int64_t count);
  void (*negate)(const uint8_t* conditions, uint8_t* result, int64_t count);

  /// Of `scale * input + mask`. The mask may be null, and the result may be the input.
  void (*softmax)(Softmax, const float* input, float scale, const float* mask, float* result,
                  int64_t count);
  Moments (*moments)(const float* input, int64_t count);
  /// (input - mean) * scale * weight + bias, where the last two may be null.
  void (*normalize)(const float* input, float mean, float scale, const float* weight,
                    const float* bias, float* result, int64_t count);
  float (*reduce_row)(Reduction, const float* input, int64_t count);
  void (*reduce_columns)(Reduction, const float* input, int64_t stride, int64_t rows,
                         int64_t columns, float* result);

  /// To a row-major matrix from one with any strides. It keeps every bit, so any dtype of four
  /// bytes may pass for float.
  void (*copy_matrix)(float* to, int64_t to_stride, const float* from, int64_t row_stride,
                      int64_t column_stride, int64_t rows, int64_t columns);

  void (*widen_float16)(const uint16_t* from, float* to, int64_t count);
  void (*widen_bfloat16)(const uint16_t* from, float* to, int64_t count);
  void (*narrow_float16)(const float* from, uint16_t* to, int64_t count);
  void (*narrow_bfloat16)(const float* from, uint16_t* to, int64_t count);
};

// The baseline is what the compiler assumes of every CPU, which on AArch64 includes NEON.
namespace baseline {
extern const Kernels kKernels;
}
namespace avx2 {
extern const Kernels kKernels;
}
namespace avx512 {
extern const Kernels kKernels;
}

}  // namespace etlens::simd
