// Functions of a vector. Unlike Highway's own, they hold for every float, NaN and infinity too.
#pragma once

#include <etlens/ops/tuned/simd/vectors.h>

namespace etlens::simd::ETLENS_SIMD_TARGET {

// What the min and max instructions make of a NaN differs between CPUs, so these compare.
ETLENS_INLINE inline Floats clamp(Floats x, Floats low, Floats high) {
  x = hn::IfThenElse(x < low, low, x);
  return hn::IfThenElse(x > high, high, x);
}
ETLENS_INLINE inline Floats maximum(Floats x, Floats y) {
  return hn::IfThenElse(hn::Or(y > x, hn::IsNaN(y)), y, x);
}
ETLENS_INLINE inline Floats minimum(Floats x, Floats y) {
  return hn::IfThenElse(hn::Or(y < x, hn::IsNaN(y)), y, x);
}

/// The coefficients start with the constant term.
template <class... Rest>
ETLENS_INLINE inline Floats polynomial(Floats x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(first);
  } else {
    return hn::MulAdd(polynomial(x, rest...), x, splat(first));
  }
}

/// Adding this to a small number rounds it to an integer, and leaves that, with the bias of an
/// exponent, in the lowest bits.
constexpr float kRounder = 0x1.8p23F + 127;

ETLENS_INLINE inline Floats power_of_two(Floats rounded) {
  return hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(kBits, rounded)));
}

/// exp(x) / 2^n, where n is the integer nearest to x / ln 2.
ETLENS_INLINE inline Floats exp_fraction(Floats x, Floats n) {
  // ln 2 comes in two parts, of which the first is short enough to multiply exactly.
  const Floats rest = hn::MulAdd(n, splat(2.12194440e-4F), hn::MulAdd(n, splat(-0.693359375F), x));
  return polynomial(rest, 1.0F, 0.999999702F, 0.499991447F, 0.166676417F, 0.04189853F,
                    0.00829022378F);
}

constexpr float kLog2E = 1.44269504F;

/// For x <= 0. What would be subnormal is zero, as arithmetic on subnormals is very slow.
ETLENS_INLINE inline Floats exp_of_negative(Floats x) {
  const auto vanishes = x < splat(-87.0F);
  x = hn::IfThenZeroElse(vanishes, x);
  const Floats rounded = hn::MulAdd(x, splat(kLog2E), splat(kRounder));
  return hn::IfThenZeroElse(vanishes,
                            exp_fraction(x, rounded - splat(kRounder)) * power_of_two(rounded));
}

ETLENS_INLINE inline Floats exp(Floats x) {
  x = clamp(x, splat(-105.0F), splat(89.0F));
  const Floats n = hn::MulAdd(x, splat(kLog2E), splat(kRounder)) - splat(kRounder);
  // 2^n itself may be out of range, so it is applied in two halves.
  const Floats half = hn::MulAdd(n, splat(0.5F), splat(kRounder));
  const Floats other_half = n - (half - splat(kRounder)) + splat(kRounder);
  return exp_fraction(x, n) * power_of_two(half) * power_of_two(other_half);
}

ETLENS_INLINE inline Floats sigmoid(Floats x) {
  const Floats decay = exp_of_negative(hn::Neg(hn::Abs(x)));
  return hn::IfThenElse(x < splat(0), decay, splat(1)) / (splat(1) + decay);
}

ETLENS_INLINE inline Floats tanh(Floats x) {
  const Floats decay = exp_of_negative(hn::Abs(x) * splat(-2));
  const Floats far = hn::CopySignToAbs((splat(1) - decay) / (splat(1) + decay), x);
  const Floats near =
      x * polynomial(x * x, 1.0F, -0.333331496F, 0.133259863F, -0.0530528724F, 0.0172568001F);
  return hn::IfThenElse(hn::Abs(x) < splat(0.5F), near, far);
}

/// For x >= 0, with an absolute error of about 1e-7. The polynomial fits log(erfc(x)) / x.
ETLENS_INLINE inline Floats erfc_of_positive(Floats x) {
  const Floats logarithm =
      x * polynomial(x, -1.12838066F, -0.636591613F, -0.10294605F, 0.0196237974F, -0.00053660071F,
                     -0.00109057268F, 0.000367131259F, -5.42001872e-05F, 3.16438718e-06F);
  return hn::IfThenZeroElse(x > splat(4.5F), exp_of_negative(logarithm));
}

ETLENS_INLINE inline Floats erf(Floats x) {
  const Floats far = hn::CopySignToAbs(splat(1) - erfc_of_positive(hn::Abs(x)), x);
  const Floats near =
      x * polynomial(x * x, 1.12837899F, -0.376107752F, 0.112460695F, -0.0244009942F);
  return hn::IfThenElse(hn::Abs(x) < splat(0.5F), near, far);
}

ETLENS_INLINE inline Floats gelu(Floats x) {
  const Floats tail = splat(0.5F) * erfc_of_positive(hn::Abs(x) * splat(0.707106781F));
  return x * hn::IfThenElse(x < splat(0), tail, splat(1) - tail);
}

/// (1 + tanh(u)) / 2 is sigmoid(2 u).
ETLENS_INLINE inline Floats gelu_tanh(Floats x) {
  constexpr float kTwiceRootOfTwoOverPi = 1.59576912F;
  return x *
         sigmoid(x * polynomial(x * x, kTwiceRootOfTwoOverPi, kTwiceRootOfTwoOverPi * 0.044715F));
}

ETLENS_INLINE inline Floats silu(Floats x) { return x * sigmoid(x); }

ETLENS_INLINE inline Floats hardswish(Floats x) {
  return x * clamp(x + splat(3), splat(0), splat(6)) * splat(1.0F / 6);
}

}  // namespace etlens::simd::ETLENS_SIMD_TARGET
