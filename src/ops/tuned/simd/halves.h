// Between float32 and the two 16-bit floats. Narrowing rounds to the nearest, ties to even.
#pragma once

#include <etlens/core/half.h>
#include <etlens/ops/tuned/simd/vectors.h>

namespace etlens::simd::ETLENS_SIMD_TARGET {

// Highway's own emulation of float16 neither rounds nor keeps infinities. Only a baseline lacks the
// instructions, and a baseline may share core's functions with the rest of the program.
#if defined(__F16C__) || (HWY_TARGET == HWY_NEON && HWY_ARCH_ARM_A64)

constexpr hn::Rebind<hwy::float16_t, decltype(kFloats)> kHalves;
constexpr hn::Rebind<uint16_t, decltype(kFloats)> kHalfBits;

ETLENS_INLINE inline Floats load_float16(const uint16_t* from, int64_t lanes) {
  return hn::PromoteTo(kFloats, hn::BitCast(kHalves, load_lanes(kHalfBits, from, lanes)));
}

inline void narrow_float16(const float* from, uint16_t* to, int64_t count) {
  for_each_vector(count, [&](int64_t start, int64_t lanes) ETLENS_INLINE {
    const auto halves = hn::DemoteTo(kHalves, load(from + start, lanes));
    store_lanes(hn::BitCast(kHalfBits, halves), kHalfBits, to + start, lanes);
  });
}

#else

inline Floats load_float16(const uint16_t* from, int64_t lanes) {
  float numbers[kLanes] = {};
  for (int64_t i = 0; i < lanes; ++i) numbers[i] = std::bit_cast<Float16>(from[i]);
  return load(numbers);
}

inline void narrow_float16(const float* from, uint16_t* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) to[i] = Float16(from[i]).bits;
}

#endif

ETLENS_INLINE inline Floats load_bfloat16(const uint16_t* from, int64_t lanes) {
  return hn::BitCast(kFloats, hn::ShiftLeft<16>(load_integers(from, lanes)));
}

template <auto kLoad>
void widen(const uint16_t* from, float* to, int64_t count) {
  for_each_vector(count, [&](int64_t start, int64_t lanes) ETLENS_INLINE {
    store(kLoad(from + start, lanes), to + start, lanes);
  });
}

inline void narrow_bfloat16(const float* from, uint16_t* to, int64_t count) {
  for_each_vector(count, [&](int64_t start, int64_t lanes) ETLENS_INLINE {
    const Floats number = load(from + start, lanes);
    const auto bits = hn::BitCast(kBits, number);
    const auto is_odd = hn::ShiftRight<16>(bits) & hn::Set(kBits, 1);
    const auto rounded =
        hn::IfThenElse(hn::RebindMask(kBits, hn::IsNaN(number)), hn::Set(kBits, 0x7FC0),
                       hn::ShiftRight<16>(bits + hn::Set(kBits, 0x7FFF) + is_odd));
    store_integers(hn::BitCast(kIntegers, rounded), to + start, lanes);
  });
}

}  // namespace etlens::simd::ETLENS_SIMD_TARGET
