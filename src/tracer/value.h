// The values that can be logged. They only point at the caller's memory, for the length of a call.
#pragma once

#include <stddef.h>
#include <stdint.h>

namespace etlens::tracer {

struct TensorView {
  static constexpr size_t kMaxRank = 16;

  int8_t dtype = 0;  // ExecuTorch's ScalarType. Any number will do.
  size_t rank = 0;
  const int32_t* sizes = nullptr;
  const int32_t* strides = nullptr;  // In elements.
  const void* data = nullptr;
  size_t nbytes = 0;
};

struct Value {
  /// Numbered as in an ETDump.
  enum class Kind : uint8_t { None = 0, Int = 1, Bool = 2, Double = 4, Tensor = 5, TensorList = 6 };
  using TensorAt = TensorView (*)(const void* tensors, size_t index);

  Kind kind = Kind::None;
  uint64_t bits = 0;  // Of a scalar.
  const void* tensors = nullptr;
  size_t tensor_count = 0;
  TensorAt tensor_at = nullptr;

  static Value none() { return {}; }
  static Value of_int(int64_t number) { return {Kind::Int, static_cast<uint64_t>(number)}; }
  static Value of_bool(bool flag) { return {Kind::Bool, flag ? 1U : 0U}; }

  static Value of_double(double number) {
    Value value{Kind::Double};
    __builtin_memcpy(&value.bits, &number, sizeof number);
    return value;
  }

  static Value of_tensor(const TensorView& tensor) {
    return {Kind::Tensor, 0, &tensor, 1, view_at};
  }

  static Value of_list(const TensorView* tensors, size_t count) {
    return of_list(tensors, count, view_at);
  }

  /// A list of the caller's own tensor type, which `at` converts one at a time.
  static Value of_list(const void* tensors, size_t count, TensorAt at) {
    return {Kind::TensorList, 0, tensors, count, at};
  }

 private:
  static TensorView view_at(const void* tensors, size_t index) {
    return static_cast<const TensorView*>(tensors)[index];
  }
};

}  // namespace etlens::tracer
