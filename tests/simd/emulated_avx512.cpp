// The AVX-512 instructions of the integer kernels that LLVM cannot split into narrower ones, under
// the names of its intrinsics.
#include <algorithm>
#include <cstdint>
#include <limits>

using Bytes = int8_t __attribute__((vector_size(64)));
using Shorts = int16_t __attribute__((vector_size(64)));
using Ints = int32_t __attribute__((vector_size(64)));
using Floats = float __attribute__((vector_size(64)));
using ShiftCount = int32_t __attribute__((vector_size(16)));

namespace {

// The pragma keeps the vectorizer from bringing the intrinsics back.
template <class Vector, class Lane>
Vector by_lane(const Lane& lane) {
  Vector result{};
#pragma clang loop vectorize(disable) unroll(disable)
  for (int i = 0; i < static_cast<int>(sizeof result / sizeof result[0]); ++i) result[i] = lane(i);
  return result;
}

template <class T>
T saturated(int value) {
  return std::clamp<int>(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
}

// Each 16 bytes of the result come from the same 16 of `a`, and then of `b`.
template <class T, class Result, class Vector>
Result packed(Vector a, Vector b) {
  constexpr int kHalf = 8 / sizeof(T);
  return by_lane<Result>([&](int i) {
    return saturated<T>((i / kHalf % 2 == 0 ? a : b)[i / (2 * kHalf) * kHalf + i % kHalf]);
  });
}

}  // namespace

extern "C" {

Ints vpdpbusd_512(Ints sums, Ints unsigned_quads, Ints signed_quads) {
  return by_lane<Ints>([&](int i) {
    auto sum = static_cast<uint32_t>(sums[i]);
    for (int shift = 0; shift < 32; shift += 8) {
      sum += static_cast<uint8_t>(unsigned_quads[i] >> shift) *
             static_cast<int8_t>(signed_quads[i] >> shift);
    }
    return static_cast<int32_t>(sum);
  });
}

Ints pmaddw_d_512(Shorts a, Shorts b) {
  return by_lane<Ints>([&](int i) { return a[2 * i] * b[2 * i] + a[2 * i + 1] * b[2 * i + 1]; });
}

Shorts pmaddubs_w_512(Bytes a, Bytes b) {
  const auto product = [&](int i) { return static_cast<uint8_t>(a[i]) * b[i]; };
  return by_lane<Shorts>(
      [&](int i) { return saturated<int16_t>(product(2 * i) + product(2 * i + 1)); });
}

Shorts packssdw_512(Ints a, Ints b) { return packed<int16_t, Shorts>(a, b); }
Bytes packsswb_512(Shorts a, Shorts b) { return packed<int8_t, Bytes>(a, b); }
Floats min_ps_512(Floats a, Floats b, int) { return a < b ? a : b; }
Floats max_ps_512(Floats a, Floats b, int) { return a > b ? a : b; }
Ints psra_d_512(Ints a, ShiftCount count) { return a >> std::min(count[0], 31); }

Ints mask_cvttps2dq_512(Floats a, Ints others, uint16_t mask, int) {
  return by_lane<Ints>([&](int i) {
    if ((mask >> i & 1) == 0) return others[i];
    return a[i] >= -0x1p31F && a[i] < 0x1p31F ? static_cast<int32_t>(a[i]) : INT32_MIN;
  });
}
}
