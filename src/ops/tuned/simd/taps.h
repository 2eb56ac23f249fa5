#pragma once

#include <etlens/ops/tuned/simd/vectors.h>

namespace etlens::simd::ETLENS_SIMD_TARGET {

/// The taps of one window that fall inside the image.
struct Taps {
  int64_t origin;  // Where tap 0 lies, perhaps in the padding.
  int64_t begin;
  int64_t end;
};

inline Taps taps_at(const WindowAxis& axis, int64_t position) {
  const int64_t origin = position * axis.stride - axis.padding;
  const auto taps_before = [&](int64_t place) {
    if (place <= origin) return int64_t{0};
    if (place > origin + (axis.taps - 1) * axis.dilation) return axis.taps;
    return (place - origin + axis.dilation - 1) / axis.dilation;
  };
  return {origin, taps_before(0), taps_before(axis.extent)};
}

}  // namespace etlens::simd::ETLENS_SIMD_TARGET
