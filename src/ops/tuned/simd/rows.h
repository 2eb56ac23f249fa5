// Reductions, and what is built on them: softmax and normalization.
#pragma once

#include <etlens/ops/tuned/simd/functions.h>

namespace etlens::simd::ETLENS_SIMD_TARGET {

/// How many terms one float accumulates before it is added to a total, which limits rounding.
constexpr int64_t kTermsPerPartialSum = 128;

/// The sum of `term(start, lanes)` over the vectors of `count` elements.
template <class Term>
ETLENS_INLINE inline double sum_terms(int64_t count, const Term& term) {
  constexpr int64_t kBlock = kTermsPerPartialSum * kLanes;
  double total = 0;
  for (int64_t block = 0; block < count; block += kBlock) {
    Floats sum = splat(0);
    for_each_vector(lesser(kBlock, count - block), [&](int64_t start, int64_t lanes) ETLENS_INLINE {
      sum += first_lanes(term(block + start, lanes), lanes, 0);
    });
    total += sum_of_lanes(sum);
  }
  return total;
}

inline double sum_row(const float* input, int64_t count) {
  return sum_terms(count, [&](int64_t start, int64_t lanes) { return load(input + start, lanes); });
}

inline float reduce_row(Reduction reduction, const float* input, int64_t count) {
  if (reduction == Reduction::Sum) return static_cast<float>(sum_row(input, count));
  Floats largest = splat(-kInfinity);
  for_each_vector(count, [&](int64_t start, int64_t lanes) ETLENS_INLINE {
    largest = maximum(largest, first_lanes(load(input + start, lanes), lanes, -kInfinity));
  });
  if (!hn::AllFalse(kFloats, hn::IsNaN(largest))) return __builtin_nanf("");
  return hn::GetLane(hn::MaxOfLanes(kFloats, largest));
}

inline void reduce_columns(Reduction reduction, const float* input, int64_t stride, int64_t rows,
                           int64_t columns, float* result) {
  const Floats neutral = splat(reduction == Reduction::Sum ? 0 : -kInfinity);
  const auto combine = [&](Floats x, Floats y) {
    return reduction == Reduction::Sum ? x + y : maximum(x, y);
  };
  for (int64_t block = 0; block < rows; block += kTermsPerPartialSum) {
    const int64_t end = lesser(rows, block + kTermsPerPartialSum);
    for_each_vector(columns, [&](int64_t start, int64_t lanes) ETLENS_INLINE {
      Floats partial = neutral;
      for (int64_t row = block; row < end; ++row) {
        partial = combine(partial, load(input + row * stride + start, lanes));
      }
      if (block > 0) partial = combine(partial, load(result + start, lanes));
      store(partial, result + start, lanes);
    });
  }
}

inline Moments moments(const float* input, int64_t count) {
  // Adding up around the first element keeps a large mean from rounding away a small spread.
  const Floats first = splat(count > 0 && __builtin_isfinite(input[0]) ? input[0] : 0);
  const double offsets = sum_terms(
      count, [&](int64_t start, int64_t lanes) { return load(input + start, lanes) - first; });
  const auto mean = static_cast<float>(hn::GetLane(first) + offsets / static_cast<double>(count));
  const double squares = sum_terms(count, [&](int64_t start, int64_t lanes) {
    const Floats deviation = load(input + start, lanes) - splat(mean);
    return deviation * deviation;
  });
  return {mean, static_cast<float>(squares / static_cast<double>(count))};
}

inline void normalize(const float* input, float mean, float scale, const float* weight,
                      const float* bias, float* result, int64_t count) {
  for_each_vector(count, [&](int64_t start, int64_t lanes) ETLENS_INLINE {
    Floats value = (load(input + start, lanes) - splat(mean)) * splat(scale);
    if (weight != nullptr) value *= load(weight + start, lanes);
    if (bias != nullptr) value += load(bias + start, lanes);
    store(value, result + start, lanes);
  });
}

// The maximum may miss a NaN, which still reaches every result through the sum.
inline void softmax(Softmax kind, const float* input, float scale, const float* mask, float* result,
                    int64_t count) {
  Floats largest = splat(-kInfinity);
  for_each_vector(count, [&](int64_t start, int64_t lanes) ETLENS_INLINE {
    Floats score = load(input + start, lanes) * splat(scale);
    if (mask != nullptr) score += load(mask + start, lanes);
    store(score, result + start, lanes);
    largest = hn::Max(first_lanes(score, lanes, -kInfinity), largest);
  });
  float peak = hn::GetLane(hn::MaxOfLanes(kFloats, largest));
  if (kind == Softmax::Safe && peak == -kInfinity) peak = 0;

  const auto sum =
      static_cast<float>(sum_terms(count, [&](int64_t start, int64_t lanes) ETLENS_INLINE {
        const Floats shifted = load(result + start, lanes) - splat(peak);
        const Floats weight = exp_of_negative(shifted);
        store(kind == Softmax::Log ? shifted : weight, result + start, lanes);
        return weight;
      }));
  if (kind == Softmax::Log) {
    normalize(result, __builtin_logf(sum), 1, nullptr, nullptr, result, count);
  } else if (sum != 0) {
    normalize(result, 0, 1 / sum, nullptr, nullptr, result, count);
  }
}

}  // namespace etlens::simd::ETLENS_SIMD_TARGET
