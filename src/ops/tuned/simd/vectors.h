// The vector type of the target being compiled. Only this folder includes it.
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

/// As `load` and `store`, for a vector of kLanes elements of any type.
template <class Tag>
ETLENS_INLINE inline hn::Vec<Tag> load_lanes(Tag tag, const hn::TFromD<Tag>* from, int64_t count) {
  if (count >= kLanes) return hn::LoadU(tag, from);
  hn::TFromD<Tag> lanes[kLanes] = {};
  __builtin_memcpy(lanes, from, static_cast<uint32_t>(count) * sizeof *from);
  return hn::LoadU(tag, lanes);
}

template <class Tag>
ETLENS_INLINE inline void store_lanes(hn::Vec<Tag> value, Tag tag, hn::TFromD<Tag>* to,
                                      int64_t count) {
  if (count >= kLanes) return hn::StoreU(value, tag, to);
  hn::TFromD<Tag> lanes[kLanes];
  hn::StoreU(value, tag, lanes);
  __builtin_memcpy(to, lanes, static_cast<uint32_t>(count) * sizeof *to);
}

template <class T>
ETLENS_INLINE inline Integers load_integers(const T* from, int64_t count = kLanes) {
  const auto lanes = load_lanes(hn::Rebind<T, decltype(kFloats)>(), from, count);
  if constexpr (sizeof(T) == sizeof(int32_t)) {
    return lanes;
  } else {
    return hn::PromoteTo(kIntegers, lanes);
  }
}

/// To a narrower type, in which the values must fit.
template <class T>
ETLENS_INLINE inline void store_integers(Integers value, T* to, int64_t count) {
  constexpr hn::Rebind<T, decltype(kFloats)> kNarrow;
  store_lanes(hn::DemoteTo(kNarrow, value), kNarrow, to, count);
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
