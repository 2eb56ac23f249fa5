// Layers use each element many times, so they convert their operands once, to dense arrays of
// double or int64_t. Their loops then see no dtypes and no strides.
#pragma once

#include <span>

#include <etlens/ops/elements.h>
#include <etlens/ops/operator.h>

namespace etlens::layers {

/// Copies elements in row-major order, starting at the `first`. They must lie within the tensor.
void read_dense(const Tensor& tensor, int64_t first, std::span<double> numbers);
void read_dense(const Tensor& tensor, int64_t first, std::span<int64_t> numbers);
void write_dense(const Tensor& tensor, int64_t first, std::span<const double> numbers);
void write_dense(const Tensor& tensor, int64_t first, std::span<const int64_t> numbers);

/// One element, by its row-major index.
inline void write_one(const Tensor& tensor, int64_t index, double number) {
  write_dense(tensor, index, std::span(&number, 1));
}

inline double read_one(const Tensor& tensor, int64_t index) {
  double number = 0;
  read_dense(tensor, index, std::span(&number, 1));
  return number;
}

/// All the elements, in the call's scratch memory.
template <class T>
std::span<T> dense(const Call& call, const Tensor& tensor) {
  const std::span<T> numbers = call.workspace().scratch<T>(tensor.numel());
  read_dense(tensor, 0, numbers);
  return numbers;
}

/// Likewise for an optional tensor of `count` elements, which are all `absent` if it is null.
template <class T>
std::span<T> dense_or(const Call& call, const Tensor* tensor, int64_t count, T absent) {
  if (tensor != nullptr) return dense<T>(call, *tensor);
  const std::span<T> numbers = call.workspace().scratch<T>(count);
  std::fill(numbers.begin(), numbers.end(), absent);
  return numbers;
}

/// sum + a * b. Integers wrap.
inline double multiply_add(double a, double b, double sum) { return sum + a * b; }
inline int64_t multiply_add(int64_t a, int64_t b, int64_t sum) {
  return static_cast<int64_t>(static_cast<uint64_t>(sum) +
                              static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}

/// sum + a[0] * b[0] + ... It keeps several partial sums, so that additions overlap.
template <class T>
T dot(const T* a, const T* b, int64_t count, T sum = 0) {
  constexpr int64_t kLanes = 8;
  int64_t i = 0;
  if (count >= kLanes) {
    std::array<T, kLanes> partial{};
    for (; i + kLanes <= count; i += kLanes) {
      for (int64_t lane = 0; lane < kLanes; ++lane) {
        partial[lane] = multiply_add(a[i + lane], b[i + lane], partial[lane]);
      }
    }
    for (const T part : partial) sum = multiply_add(part, T{1}, sum);
  }
  for (; i < count; ++i) sum = multiply_add(a[i], b[i], sum);
  return sum;
}

/// The kernel that runs one of two, by the dtype of the first argument.
template <Kernel kForReals, Kernel kForIntegers>
void by_dtype(const Call& call) {
  (is_floating(call.tensor(0).dtype) ? kForReals : kForIntegers)(call);
}

/// In place. A NaN makes every number NaN, and so does a greatest number that is infinite.
void apply_softmax(std::span<double> numbers);
void apply_log_softmax(std::span<double> numbers);

}  // namespace etlens::layers
