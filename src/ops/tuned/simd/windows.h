// Depthwise convolution and pooling: a window slides over an image, a vector of channels at a time.
#pragma once

#include <etlens/ops/tuned/simd/maps.h>
#include <etlens/ops/tuned/simd/taps.h>

namespace etlens::simd::ETLENS_SIMD_TARGET {

/// Where a fold is: which result, and which of its channels.
struct Place {
  int64_t x;
  int64_t channel;
  int64_t lanes;
  const Taps& down;
  const Taps& across;
};

/// Folds the windows of `kPixels` adjacent results, which must have the same taps inside the image.
template <int kPixels, class Fold>
void fold_windows(const WindowRow& row, const Fold& shared_fold, int64_t x, const Taps& down,
                  const Taps& across) {
  const Fold fold = shared_fold;  // A local can stay in registers across stores.
  const WindowAxis horizontal = row.horizontal;
  const int64_t channels = row.channels;
  const int64_t pixel_step = horizontal.stride * channels;
  for_each_vector(channels, [&](int64_t channel, int64_t lanes) ETLENS_INLINE {
    typename Fold::State states[kPixels];
    ETLENS_UNROLL
    for (int i = 0; i < kPixels; ++i) states[i] = fold.start(channel, lanes);
    for (int64_t tap_y = down.begin; tap_y < down.end; ++tap_y) {
      const int64_t line = (down.origin + tap_y * row.vertical.dilation) * horizontal.extent;
      for (int64_t tap_x = across.begin; tap_x < across.end; ++tap_x) {
        const int64_t pixel = line + across.origin + tap_x * horizontal.dilation;
        const float* input = row.image + pixel * channels + channel;
        const int64_t weight_index = (tap_y * horizontal.taps + tap_x) * channels + channel;
        ETLENS_UNROLL
        for (int i = 0; i < kPixels; ++i) {
          fold.take(states[i], load(input + i * pixel_step, lanes), pixel + i * horizontal.stride,
                    weight_index, lanes);
        }
      }
    }
    ETLENS_UNROLL
    for (int i = 0; i < kPixels; ++i) {
      store(fold.finish(states[i], {x + i, channel, lanes, down, across}),
            row.result + (x + i) * channels + channel, lanes);
    }
  });
}

template <class Fold>
void fold_row(const WindowRow& row, const Fold& fold) {
  constexpr int kPixels = 4;
  const Taps down = taps_at(row.vertical, row.y);
  for (int64_t x = 0; x < row.width;) {
    const Taps across = taps_at(row.horizontal, x);
    if (across.begin == 0 && x + kPixels <= row.width &&
        taps_at(row.horizontal, x + kPixels - 1).end == row.horizontal.taps) {
      fold_windows<kPixels>(row, fold, x, down, across);
      x += kPixels;
    } else {
      fold_windows<1>(row, fold, x++, down, across);
    }
  }
}

struct WeightedSum {
  using State = Floats;
  const float* weights;
  Epilogue epilogue;

  ETLENS_INLINE State start(int64_t channel, int64_t lanes) const {
    return epilogue.bias != nullptr ? load(epilogue.bias + channel, lanes) : splat(0);
  }
  ETLENS_INLINE void take(State& sum, Floats value, int64_t, int64_t weight, int64_t lanes) const {
    sum = hn::MulAdd(value, load(weights + weight, lanes), sum);
  }
  ETLENS_INLINE Floats finish(State sum, const Place& place) const {
    return finish_sum(sum, epilogue, place.x, place.channel, place.lanes);
  }
};

/// As in PyTorch, the first of equal maxima wins, and the last NaN.
struct Largest {
  struct State {
    Floats value;
    Integers pixel;  // Negative until a tap is taken.
  };
  int64_t* indices;
  int64_t channels;

  ETLENS_INLINE State start(int64_t, int64_t) const {
    return {splat(-kInfinity), hn::Set(kIntegers, -1)};
  }
  ETLENS_INLINE void take(State& best, Floats value, int64_t pixel, int64_t, int64_t) const {
    const auto is_first = hn::RebindMask(kFloats, best.pixel < hn::Zero(kIntegers));
    const auto wins = hn::Or(is_first, hn::Or(value > best.value, hn::IsNaN(value)));
    best.value = hn::IfThenElse(wins, value, best.value);
    best.pixel = hn::IfThenElse(hn::RebindMask(kIntegers, wins),
                                hn::Set(kIntegers, static_cast<int32_t>(pixel)), best.pixel);
  }
  ETLENS_INLINE Floats finish(const State& best, const Place& place) const {
    int32_t pixels[kLanes];
    hn::StoreU(best.pixel, kIntegers, pixels);
    int64_t* const to = indices + place.x * channels + place.channel;
    for (int64_t lane = 0; lane < place.lanes; ++lane) to[lane] = pixels[lane];
    return best.value;
  }
};

struct Average {
  using State = Floats;
  const WindowRow& row;
  Averaging averaging;

  ETLENS_INLINE State start(int64_t, int64_t) const { return splat(0); }
  ETLENS_INLINE void take(State& sum, Floats value, int64_t, int64_t, int64_t) const {
    sum += value;
  }
  ETLENS_INLINE Floats finish(State sum, const Place& place) const {
    if (averaging.divisor != 0) return sum / splat(static_cast<float>(averaging.divisor));
    return sum / splat(length(row.vertical, place.down) * length(row.horizontal, place.across));
  }

  float length(const WindowAxis& axis, const Taps& taps) const {
    return static_cast<float>(averaging.counts_padding
                                  ? lesser(axis.taps, axis.extent + axis.padding - taps.origin)
                                  : taps.end - taps.begin);
  }
};

inline void convolve_depthwise(const WindowRow& row, const float* weights,
                               const Epilogue& epilogue) {
  fold_row(row, WeightedSum{weights, epilogue});
  finish_rows(epilogue.activation, row.result, 0, 1, row.width * row.channels);
}

inline void pool_max(const WindowRow& row, int64_t* indices) {
  fold_row(row, Largest{indices, row.channels});
}

inline void pool_average(const WindowRow& row, const Averaging& averaging) {
  fold_row(row, Average{row, averaging});
}

}  // namespace etlens::simd::ETLENS_SIMD_TARGET
