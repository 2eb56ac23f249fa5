// Elementwise loops.
#pragma once

#include <etlens/ops/tuned/simd/functions.h>

namespace etlens::simd::ETLENS_SIMD_TARGET {

/// Reads a run. A repeated element becomes a vector that is read again and again, so one loop
/// serves for every way to broadcast.
class Reader {
 public:
  explicit Reader(Run run)
      : data_(run.is_repeated ? repeated_ : run.data), step_(!run.is_repeated) {
    if (run.is_repeated) store(splat(*run.data), repeated_);
  }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  ETLENS_INLINE Floats at(int64_t start, int64_t lanes) const {
    return load(data_ + start * step_, lanes);
  }

 private:
  float repeated_[kLanes];
  const float* data_;
  int64_t step_;
};

template <class Compute, class... Readers>
void map_runs(float* result, int64_t count, const Compute& compute, const Readers&... inputs) {
  for_each_vector(count, [&](int64_t start, int64_t lanes) ETLENS_INLINE {
    store(compute(inputs.at(start, lanes)...), result + start, lanes);
  });
}

inline void map(const Formula& formula, const Run* inputs, float* result, int64_t count) {
  const auto unary = [&](auto compute) { map_runs(result, count, compute, Reader(inputs[0])); };
  const auto binary = [&](auto compute) {
    map_runs(result, count, compute, Reader(inputs[0]), Reader(inputs[1]));
  };
  const Floats a = splat(formula.a);
  const Floats b = splat(formula.b);
  switch (formula.function) {
    case Function::AddScaled:
      return binary([a](Floats x, Floats y) { return hn::MulAdd(a, y, x); });
    case Function::Multiply:
      return binary([](Floats x, Floats y) { return x * y; });
    case Function::Divide:
      return binary([](Floats x, Floats y) { return x / y; });
    case Function::Minimum:
      return binary([](Floats x, Floats y) { return minimum(x, y); });
    case Function::Maximum:
      return binary([](Floats x, Floats y) { return maximum(x, y); });
    case Function::MultiplyAdd:
      return map_runs(
          result, count, [](Floats x, Floats y, Floats z) { return hn::MulAdd(x, y, z); },
          Reader(inputs[0]), Reader(inputs[1]), Reader(inputs[2]));
    case Function::Clamp:
      return unary([a, b](Floats x) { return clamp(x, a, b); });
    case Function::LeakyRelu:
      return unary([a](Floats x) { return hn::IfThenElse(x > splat(0), x, a * x); });
    case Function::Negate:
      return unary([](Floats x) { return hn::Neg(x); });
    case Function::Square:
      return unary([](Floats x) { return x * x; });
    case Function::Cube:
      return unary([](Floats x) { return x * x * x; });
    case Function::Reciprocal:
      return unary([](Floats x) { return splat(1) / x; });
    case Function::Sqrt:
      return unary([](Floats x) { return hn::Sqrt(x); });
    case Function::Rsqrt:
      return unary([](Floats x) { return splat(1) / hn::Sqrt(x); });
    case Function::Exp:
      return unary([](Floats x) { return exp(x); });
    case Function::Erf:
      return unary([](Floats x) { return erf(x); });
    case Function::Tanh:
      return unary([](Floats x) { return tanh(x); });
    case Function::Sigmoid:
      return unary([](Floats x) { return sigmoid(x); });
    case Function::Gelu:
      return unary([](Floats x) { return gelu(x); });
    case Function::GeluTanh:
      return unary([](Floats x) { return gelu_tanh(x); });
  }
}

/// The part of an epilogue that is cheap enough to apply to sums while they are in registers.
ETLENS_INLINE inline Floats finish_sum(Floats sum, const Epilogue& epilogue, int64_t row,
                                       int64_t column, int64_t lanes) {
  if (epilogue.residual != nullptr) {
    sum += load(epilogue.residual + row * epilogue.residual_stride + column, lanes);
  }
  if (epilogue.activation != Activation::Clamp) return sum;
  return clamp(sum, splat(epilogue.min), splat(epilogue.max));
}

/// The rest of it, applied in place while the results are in the cache.
inline void finish_rows(Activation activation, float* data, int64_t stride, int64_t rows,
                        int64_t columns) {
  const auto apply = [&](auto compute) {
    for (int64_t row = 0; row < rows; ++row) {
      float* const elements = data + row * stride;
      for_each_vector(columns, [&](int64_t start, int64_t lanes) ETLENS_INLINE {
        store(compute(load(elements + start, lanes)), elements + start, lanes);
      });
    }
  };
  switch (activation) {
    case Activation::None:
    case Activation::Clamp:
      return;
    case Activation::Gelu:
      return apply([](Floats x) { return gelu(x); });
    case Activation::GeluTanh:
      return apply([](Floats x) { return gelu_tanh(x); });
    case Activation::Silu:
      return apply([](Floats x) { return silu(x); });
    case Activation::Hardswish:
      return apply([](Floats x) { return hardswish(x); });
  }
}

inline void select(const uint8_t* conditions, Run chosen, Run other, float* result, int64_t count) {
  const Reader if_true(chosen);
  const Reader if_false(other);
  for_each_vector(count, [&](int64_t start, int64_t lanes) ETLENS_INLINE {
    const auto is_false = load_integers(conditions + start, lanes) == hn::Zero(kIntegers);
    store(hn::IfThenElse(hn::RebindMask(kFloats, is_false), if_false.at(start, lanes),
                         if_true.at(start, lanes)),
          result + start, lanes);
  });
}

inline void compare(const float* input, float value, bool when_equal, uint8_t* result,
                    int64_t count) {
  for_each_vector(count, [&](int64_t start, int64_t lanes) ETLENS_INLINE {
    const auto is_equal = hn::RebindMask(kIntegers, load(input + start, lanes) == splat(value));
    const Integers answers =
        hn::IfThenElse(is_equal, hn::Set(kIntegers, when_equal), hn::Set(kIntegers, !when_equal));
    store_integers(answers, result + start, lanes);
  });
}

inline void negate(const uint8_t* conditions, uint8_t* result, int64_t count) {
  const hn::ScalableTag<uint8_t> bytes;
  const auto lanes = static_cast<int64_t>(hn::Lanes(bytes));
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    const auto is_false = hn::LoadU(bytes, conditions + i) == hn::Zero(bytes);
    hn::StoreU(hn::IfThenElseZero(is_false, hn::Set(bytes, 1)), bytes, result + i);
  }
  for (; i < count; ++i) result[i] = conditions[i] == 0;
}

}  // namespace etlens::simd::ETLENS_SIMD_TARGET
