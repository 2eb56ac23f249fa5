// Elementwise loops and pooling over quantized numbers, with XNNPACK's arithmetic.
#pragma once

#include <etlens/ops/tuned/simd/integer_kernels.h>
#include <etlens/ops/tuned/simd/taps.h>

namespace etlens::simd::ETLENS_SIMD_TARGET {

ETLENS_INLINE inline Integers load_words(const void* from) {
  Integers words;
  __builtin_memcpy(&words.raw, from, kLanes * sizeof(int32_t));
  return words;
}

/// One byte of each lane, with its sign.
ETLENS_INLINE inline Integers byte_of(Integers words, int index) {
  return hn::ShiftRight<24>(hn::ShiftLeftSame(words, 24 - 8 * index));
}

ETLENS_INLINE inline Floats to_floats(Integers value) { return hn::ConvertTo(kFloats, value); }

ETLENS_INLINE inline auto is_nan(Floats number) { return hn::Not(number <= splat(kInfinity)); }

/// Rounds numbers that are not NaN to a range of levels.
class Rounder {
 public:
  explicit Rounder(LevelRange range)
      : low_(splat(static_cast<float>(range.min - range.zero_point))),
        high_(splat(static_cast<float>(range.max - range.zero_point))),
        base_(hn::BitCast(kIntegers, splat(kShifter)) - hn::Set(kIntegers, range.zero_point)) {}

  ETLENS_INLINE Integers operator()(Floats number) const {
    return hn::BitCast(kIntegers, hn::Min(hn::Max(number, low_), high_) + splat(kShifter)) - base_;
  }

 private:
  static constexpr float kShifter = 0x1.8p23F;  // A sum with it has no bits for a fraction.
  Floats low_;
  Floats high_;
  Integers base_;
};

inline void quantize(const float* input, float factor, LevelRange range, void* levels,
                     int64_t count) {
  const Rounder round(range);
  for_each_vector(count, [&](int64_t start, int64_t lanes) ETLENS_INLINE {
    const Floats number = load(input + start, lanes) * splat(factor);
    const Integers level =
        hn::IfThenZeroElse(hn::RebindMask(kIntegers, is_nan(number)), round(number));
    store_integers(byte_of(level, 0), static_cast<int8_t*>(levels) + start, lanes);
  });
}

inline Scaling quantize_dynamically(const float* input, int8_t* levels, int64_t count) {
  Floats lows = splat(0);
  Floats highs = splat(0);
  auto are_nan = hn::FirstN(kFloats, 0);
  for_each_vector(count, [&](int64_t start, int64_t lanes) ETLENS_INLINE {
    const Floats number = load(input + start, lanes);
    lows = hn::Min(lows, number);
    highs = hn::Max(highs, number);
    are_nan = hn::Or(are_nan, is_nan(number));
  });
  const float low = hn::GetLane(hn::MinOfLanes(kFloats, lows));
  const float high = hn::GetLane(hn::MaxOfLanes(kFloats, highs));
  if (!hn::AllFalse(kFloats, are_nan) || high - low == kInfinity) {
    __builtin_memset(levels, 0, count);
    return {__builtin_nanf("")};
  }
  const float factor = high > low && 255 / (high - low) < kInfinity ? 255 / (high - low) : 1;
  // The two ends disagree only by rounding.
  const bool is_low = (INT8_MIN + low * factor) + (INT8_MAX + high * factor) > 0;
  const float zero = is_low ? INT8_MIN - low * factor : INT8_MAX - high * factor;
  const int32_t zero_point = hn::GetLane(Rounder({})(splat(zero)));
  quantize(input, factor, {zero_point}, levels, count);
  return {1 / factor, zero_point};
}

inline void dequantize(const void* levels, bool is_signed, Scaling scaling, float* result,
                       int64_t count) {
  const auto from = [&](const auto* typed) {
    for_each_vector(count, [&](int64_t start, int64_t lanes) ETLENS_INLINE {
      const Integers level = load_integers(typed + start, lanes);
      store(to_floats(level - hn::Set(kIntegers, scaling.zero_point)) * splat(scaling.scale),
            result + start, lanes);
    });
  };
  is_signed ? from(static_cast<const int8_t*>(levels)) : from(static_cast<const uint8_t*>(levels));
}

inline void requantize(const float* sums, const int32_t* bias, const float* scales,
                       LevelRange range, int8_t* result, int64_t pixels, int64_t channels) {
  const Rounder round(range);
  for_each_vector(channels, [&](int64_t channel, int64_t lanes) ETLENS_INLINE {
    const Integers start =
        bias != nullptr ? load_integers(bias + channel, lanes) : hn::Zero(kIntegers);
    const Floats scale = load(scales + channel, lanes);
    for (int64_t at = channel; at < pixels * channels; at += channels) {
      const Integers sum = hn::ConvertTo(kIntegers, load(sums + at, lanes)) + start;
      store_integers(round(to_floats(sum) * scale), result + at, lanes);
    }
  });
}

template <class Compute>
void map_levels(LevelRun x, LevelRun y, int8_t* result, int64_t count, const Compute& compute) {
  for_each_vector(count, [&](int64_t start, int64_t lanes) ETLENS_INLINE {
    const auto read = [&](LevelRun run) ETLENS_INLINE {
      return run.is_repeated ? hn::Set(kIntegers, *run.data)
                             : load_integers(run.data + start, lanes);
    };
    store_integers(compute(read(x), read(y)), result + start, lanes);
  });
}

inline void add(const FixedPointSum& sum, LevelRange range, LevelRun xs, LevelRun ys,
                int8_t* result, int64_t count) {
  map_levels(xs, ys, result, count, [sum, range](Integers x, Integers y) ETLENS_INLINE {
    const Integers total = hn::Set(kIntegers, sum.bias) + x * hn::Set(kIntegers, sum.x_factor) +
                           y * hn::Set(kIntegers, sum.y_factor);
    const Integers level =
        hn::ShiftRightSame(total, sum.shift) + hn::Set(kIntegers, range.zero_point);
    return hn::Min(hn::Max(level, hn::Set(kIntegers, range.min)), hn::Set(kIntegers, range.max));
  });
}

inline void multiply(const ScaledProduct& product, LevelRange range, LevelRun xs, LevelRun ys,
                     int8_t* result, int64_t count) {
  const Rounder round(range);
  map_levels(xs, ys, result, count, [product, round](Integers x, Integers y) ETLENS_INLINE {
    return round(to_floats((x - hn::Set(kIntegers, product.x_zero_point)) *
                           (y - hn::Set(kIntegers, product.y_zero_point))) *
                 splat(product.scale));
  });
}

// Wider vectors would leave too many of a pixel's channels over.
constexpr hn::CappedTag<int8_t, 16> kLevels;
constexpr int64_t kWidth = hn::MaxLanes(kLevels);

inline void clamp_levels(const int8_t* levels, int8_t min, int8_t max, int8_t* result,
                         int64_t count) {
  int64_t i = 0;
  for (; i + kWidth <= count; i += kWidth) {
    const auto raised = hn::Max(hn::LoadU(kLevels, levels + i), hn::Set(kLevels, min));
    hn::StoreU(hn::Min(raised, hn::Set(kLevels, max)), kLevels, result + i);
  }
  for (; i < count; ++i) result[i] = static_cast<int8_t>(lesser(greater(levels[i], min), max));
}

inline void pool_max(const WindowRow& row, const int8_t* image, int8_t* result) {
  const int64_t channels = row.channels;
  const Taps down = taps_at(row.vertical, row.y);
  __builtin_memset(result, INT8_MIN, row.width * channels);
  for (int64_t x = 0; x < row.width; ++x, result += channels) {
    const Taps across = taps_at(row.horizontal, x);
    for (int64_t tap_y = down.begin; tap_y < down.end; ++tap_y) {
      const int64_t line = (down.origin + tap_y * row.vertical.dilation) * row.horizontal.extent;
      for (int64_t tap_x = across.begin; tap_x < across.end; ++tap_x) {
        const int8_t* pixel =
            image + (line + across.origin + tap_x * row.horizontal.dilation) * channels;
        int64_t i = 0;
        for (; i + kWidth <= channels; i += kWidth) {
          hn::StoreU(hn::Max(hn::LoadU(kLevels, result + i), hn::LoadU(kLevels, pixel + i)),
                     kLevels, result + i);
        }
        for (; i < channels; ++i) result[i] = result[i] < pixel[i] ? pixel[i] : result[i];
      }
    }
  }
}

// The zero points are added before rounding, in float.
inline void average(const int8_t* levels, int64_t pixels, int64_t channels,
                    int32_t input_zero_point, float ratio, LevelRange range, int8_t* result) {
  const float scale = ratio * (1 / static_cast<float>(pixels));
  const float offset = static_cast<float>(range.zero_point) -
                       static_cast<float>(pixels) * static_cast<float>(input_zero_point) * scale;
  const Rounder round({0, range.min, range.max});
  for_each_vector(channels, [&](int64_t channel, int64_t lanes) ETLENS_INLINE {
    Integers sum = hn::Zero(kIntegers);
    for (int64_t pixel = 0; pixel < pixels; ++pixel) {
      sum += load_integers(levels + pixel * channels + channel, lanes);
    }
    store_integers(round(to_floats(sum) * splat(scale) + splat(offset)), result + channel, lanes);
  });
}

}  // namespace etlens::simd::ETLENS_SIMD_TARGET
