// Arithmetic on the two types in which plain kernels compute.
#pragma once

#include <cmath>

#include <etlens/ops/elements.h>
#include <etlens/ops/promotion.h>

namespace etlens {

/// Calls `work` with a zero of the type in which `dtype` computes: double or int64_t.
template <class Work>
void with_number_type(DType dtype, Work work) {
  is_floating(dtype) ? work(0.0) : work(int64_t{0});
}

/// An element, as it would be after converting the tensor to `dtype`.
template <class T>
T load_as(DType dtype, const Tensor& tensor, int64_t offset) {
  if (tensor.dtype == dtype) return load<T>(tensor, offset);
  if (dtype == DType::Bool) return load_real(tensor, offset) != 0 ? 1 : 0;
  return rounded_to(dtype, load<T>(tensor, offset));
}

inline void require_floating(DType dtype) {
  if (!is_floating(dtype)) fail("it needs a floating dtype, but has {}", name_of(dtype));
}

/// Integers wrap around, which C++ promises only for unsigned ones.
template <class T>
using Wrapped = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

template <class T>
T sum_of(T a, T b) {
  return static_cast<T>(static_cast<Wrapped<T>>(a) + static_cast<Wrapped<T>>(b));
}

template <class T>
T product_of(T a, T b) {
  return static_cast<T>(static_cast<Wrapped<T>>(a) * static_cast<Wrapped<T>>(b));
}

template <class T>
T negative_of(T a) {
  return static_cast<T>(-static_cast<Wrapped<T>>(a));
}

/// The two orders in which PyTorch picks elements. In both a NaN goes first, and so spreads.
enum class Order { Ascending, Descending };

template <class T>
bool goes_before(Order order, T a, T b) {
  return (order == Order::Ascending ? a < b : a > b) || (std::isnan(a) && !std::isnan(b));
}

template <class T>
T least_of(T a, T b) {
  return goes_before(Order::Ascending, b, a) ? b : a;
}

template <class T>
T greatest_of(T a, T b) {
  return goes_before(Order::Descending, b, a) ? b : a;
}

inline double sigmoid_of(double x) { return 1 / (1 + std::exp(-x)); }

}  // namespace etlens
