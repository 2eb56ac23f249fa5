// The vector type of the target being compiled. Only target.cpp includes this and its neighbours.
#pragma once

#include <hwy/highway.h>

#include <etlens/ops/tuned/simd/kernels.h>

// Arrays of vectors stay in registers only if the loops over them are unrolled.
#if defined(__SANITIZE_ADDRESS__)
#define ETLENS_UNROLL
#define ETLENS_INLINE
#else
#define ETLENS_UNROLL _Pragma("GCC unroll 16")
#define ETLENS_INLINE __attribute__((always_inline))
#endif

namespace etlens::simd::ETLENS_SIMD_TARGET {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<float, 16> kFloats;
constexpr hn::RebindToSigned<decltype(kFloats)> kIntegers;
constexpr hn::RebindToUnsigned<decltype(kFloats)> kBits;
constexpr int64_t kLanes = hn::MaxLanes(kFloats);
constexpr float kInfinity = __builtin_inff();

using Floats = hn::Vec<decltype(kFloats)>;
using Integers = hn::Vec<decltype(kIntegers)>;

// std::min and std::max would be shared between the targets.
constexpr int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }
constexpr int64_t greater(int64_t a, int64_t b) { return a < b ? b : a; }

ETLENS_INLINE inline Floats splat(float value) { return hn::Set(kFloats, value); }

/// Reads only the first `count` lanes, and zeroes the others.
ETLENS_INLINE inline Floats load(const float* from, int64_t count = kLanes) {
  if (count >= kLanes) return hn::LoadU(kFloats, from);
#if HWY_MEM_OPS_MIGHT_FAULT
  float lanes[kLanes] = {};
  __builtin_memcpy(lanes, from, count * sizeof(float));
  return hn::LoadU(kFloats, lanes);
#else
  return hn::MaskedLoad(hn::FirstN(kFloats, count), kFloats, from);
#endif
}

ETLENS_INLINE inline void store(Floats value, float* to, int64_t count = kLanes) {
  if (count >= kLanes) return hn::StoreU(value, kFloats, to);
#if HWY_MEM_OPS_MIGHT_FAULT
  float lanes[kLanes];
  hn::StoreU(value, kFloats, lanes);
  __builtin_memcpy(to, lanes, count * sizeof(float));
#else
  hn::BlendedStore(value, hn::FirstN(kFloats, count), kFloats, to);
#endif
}

/// `value`, with `filler` in the lanes from `count` on.
ETLENS_INLINE inline Floats first_lanes(Floats value, int64_t count, float filler) {
  return count >= kLanes ? value : hn::IfThenElse(hn::FirstN(kFloats, count), value, splat(filler));
}

/// Calls `visit(start, lanes)` for each vector of `count` elements. Only the last can be partial.
template <class Visit>
ETLENS_INLINE inline void for_each_vector(int64_t count, const Visit& visit) {
  int64_t start = 0;
  for (; start + kLanes <= count; start += kLanes) visit(start, kLanes);
  if (start < count) visit(start, count - start);
}

inline float sum_of_lanes(Floats value) { return hn::GetLane(hn::SumOfLanes(kFloats, value)); }

}  // namespace etlens::simd::ETLENS_SIMD_TARGET
