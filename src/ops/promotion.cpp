#include <etlens/ops/elements.h>
#include <etlens/ops/promotion.h>

namespace etlens {
namespace {

enum class NumberKind { Bool, Integer, Floating };

NumberKind kind_of(DType dtype) {
  if (dtype == DType::Bool) return NumberKind::Bool;
  return is_floating(dtype) ? NumberKind::Floating : NumberKind::Integer;
}

bool is_promotable(DType dtype) {
  return dtype <= DType::Float64 || dtype == DType::Bool || dtype == DType::BFloat16;
}

template <class T>
T through_element(DType dtype, T value) {
  alignas(8) std::array<std::byte, 8> bytes{};
  const Tensor element{dtype, {}, {}, bytes.data()};
  store(element, 0, value);
  return load<T>(element, 0);
}

}  // namespace

DType promote(DType a, DType b) {
  if (a == b) return a;
  if (!is_promotable(a) || !is_promotable(b)) {
    fail("{} and {} have no common dtype", name_of(a), name_of(b));
  }
  if (kind_of(a) != kind_of(b)) return kind_of(a) > kind_of(b) ? a : b;
  if (size_of(a) != size_of(b)) return size_of(a) > size_of(b) ? a : b;
  return is_floating(a) ? DType::Float32 : DType::Int16;  // f16 with bf16, and i8 with u8.
}

DType dtype_of(const Scalar& scalar) {
  if (std::holds_alternative<bool>(scalar)) return DType::Bool;
  return std::holds_alternative<int64_t>(scalar) ? DType::Int64 : DType::Float32;
}

Promotion& Promotion::add(size_t rank, DType dtype) {
  by_rank_[rank] = promote(by_rank_[rank].value_or(dtype), dtype);
  return *this;
}

DType Promotion::dtype() const {
  DType result = DType::Bool;
  for (const std::optional<DType>& dtype : by_rank_) {
    if (dtype && kind_of(*dtype) > kind_of(result)) result = *dtype;
  }
  return result;
}

double rounded_to(DType dtype, double value) {
  if (dtype == DType::Float32) return static_cast<float>(value);
  return dtype == DType::Float64 ? value : through_element(dtype, value);
}

int64_t rounded_to(DType dtype, int64_t value) {
  return dtype == DType::Int64 ? value : through_element(dtype, value);
}

}  // namespace etlens
