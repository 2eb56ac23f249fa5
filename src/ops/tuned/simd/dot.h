// All that the integer products need of an instruction set. Each lane of a vector of weights holds
// one column's quad, and a quad of the input is staged as kParts words.
//
//   stage_vector    stages a vector of the input's quads, with kLevelOffset added to each level
//   part_of         the weights that go with one of those words
//   dot             adds up their products, exactly
//   dot_nibbles     the same for weights from 0 to 15, and an unstaged quad. Up to eight calls may
//                   add to one partial sum, which `total_of` then turns into an int32
#pragma once

#include <etlens/ops/tuned/simd/levels.h>

namespace etlens::simd::ETLENS_SIMD_TARGET {

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX3_DL
#define ETLENS_X86(name) _mm512_##name
#elif HWY_TARGET == HWY_AVX2
#define ETLENS_X86(name) _mm256_##name
#endif

#if defined(ETLENS_X86) && defined(__AVX512VNNI__)

// The instruction takes one operand as unsigned.
constexpr int kParts = 1;
constexpr int32_t kLevelOffset = 128;

ETLENS_INLINE inline void stage_vector(const int8_t* levels, int32_t* words) {
  hn::StoreU(load_words(levels) ^ hn::Set(kIntegers, ~0x7F7F7F7F), kIntegers, words);
}
ETLENS_INLINE inline Integers part_of(Integers weights, int) { return weights; }
ETLENS_INLINE inline Integers dot(Integers sum, Integers input, Integers weights) {
  return {ETLENS_X86(dpbusd_epi32)(sum.raw, input.raw, weights.raw)};
}
ETLENS_INLINE inline Integers dot_nibbles(Integers partial, Integers input, Integers nibbles) {
  return {ETLENS_X86(dpbusd_epi32)(partial.raw, nibbles.raw, input.raw)};
}
ETLENS_INLINE inline Integers total_of(Integers partial) { return partial; }

#elif defined(ETLENS_X86)

// The instruction for bytes saturates, which only nibbles are too small for. So int8 levels are
// multiplied in 16 bits: first the even ones of each quad, and then the odd ones.
constexpr int kParts = 2;
constexpr int32_t kLevelOffset = 0;
constexpr hn::Repartition<int16_t, decltype(kIntegers)> kShorts;

// Keeps the compiler from regrouping a chain of additions, for which it would lack registers.
ETLENS_INLINE inline Integers in_order(Integers sum) {
  asm("" : "+v"(sum.raw));
  return sum;
}

ETLENS_INLINE inline void stage_vector(const int8_t* levels, int32_t* words) {
  constexpr hn::Rebind<int8_t, decltype(kShorts)> kHalf;
  alignas(16) static constexpr int8_t kOrder[] = {0, 2,  1, 3,  4,  6,  5,  7,
                                                  8, 10, 9, 11, 12, 14, 13, 15};
  for (int half = 0; half < 2; ++half) {
    const auto bytes = hn::TableLookupBytes(hn::LoadU(kHalf, levels + half * 2 * kLanes),
                                            hn::LoadDup128(kHalf, kOrder));
    hn::StoreU(hn::BitCast(kIntegers, hn::PromoteTo(kShorts, bytes)), kIntegers,
               words + half * kLanes);
  }
}
ETLENS_INLINE inline Integers part_of(Integers weights, int part) {
  const auto pairs = hn::BitCast(kShorts, weights);
  return hn::BitCast(kIntegers, hn::ShiftRight<8>(part == 0 ? hn::ShiftLeft<8>(pairs) : pairs));
}
ETLENS_INLINE inline Integers dot(Integers sum, Integers input, Integers weights) {
  return in_order(sum + Integers{ETLENS_X86(madd_epi16)(input.raw, weights.raw)});
}
ETLENS_INLINE inline Integers dot_nibbles(Integers partial, Integers input, Integers nibbles) {
  return in_order(
      {ETLENS_X86(add_epi16)(partial.raw, ETLENS_X86(maddubs_epi16)(nibbles.raw, input.raw))});
}
ETLENS_INLINE inline Integers total_of(Integers partial) {
  return {ETLENS_X86(madd_epi16)(partial.raw, hn::Set(kShorts, 1).raw)};
}

#elif defined(__ARM_FEATURE_DOTPROD)

constexpr int kParts = 1;
constexpr int32_t kLevelOffset = 0;

ETLENS_INLINE inline void stage_vector(const int8_t* levels, int32_t* words) {
  hn::StoreU(load_words(levels), kIntegers, words);
}
ETLENS_INLINE inline Integers part_of(Integers weights, int) { return weights; }
ETLENS_INLINE inline Integers dot(Integers sum, Integers input, Integers weights) {
  return Integers(
      vdotq_s32(sum.raw, vreinterpretq_s8_s32(input.raw), vreinterpretq_s8_s32(weights.raw)));
}
ETLENS_INLINE inline Integers dot_nibbles(Integers partial, Integers input, Integers nibbles) {
  return dot(partial, input, nibbles);
}
ETLENS_INLINE inline Integers total_of(Integers partial) { return partial; }

#else

constexpr int kParts = kQuad;
constexpr int32_t kLevelOffset = 0;

ETLENS_INLINE inline void stage_vector(const int8_t* levels, int32_t* words) {
  for (int part = 0; part < kParts; ++part) {
    hn::StoreU(load_integers(levels + part * kLanes), kIntegers, words + part * kLanes);
  }
}
ETLENS_INLINE inline Integers part_of(Integers weights, int part) { return byte_of(weights, part); }
ETLENS_INLINE inline Integers dot(Integers sum, Integers input, Integers weights) {
  return sum + input * weights;
}
ETLENS_INLINE inline Integers dot_nibbles(Integers partial, Integers input, Integers nibbles) {
  ETLENS_UNROLL
  for (int i = 0; i < kQuad; ++i) partial = dot(partial, byte_of(input, i), byte_of(nibbles, i));
  return partial;
}
ETLENS_INLINE inline Integers total_of(Integers partial) { return partial; }

#endif

#undef ETLENS_X86

}  // namespace etlens::simd::ETLENS_SIMD_TARGET
