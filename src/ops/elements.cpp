#include <etlens/core/half.h>
#include <etlens/ops/elements.h>

namespace etlens {
namespace {

// A bool is read as a byte, since memory that a bad plan overwrote may hold any value.
struct BoolByte {
  uint8_t byte;
  operator int() const { return byte != 0 ? 1 : 0; }
};

// Calls `visit(element&)` with the element as its own type.
template <class Visit>
auto with_element(const Tensor& tensor, int64_t offset, Visit visit) {
  const auto as = [&]<class T>(T*) { return visit(reinterpret_cast<T*>(tensor.data)[offset]); };
  switch (tensor.dtype) {
    case DType::Float32:
      return as(static_cast<float*>(nullptr));
    case DType::Float64:
      return as(static_cast<double*>(nullptr));
    case DType::Float16:
      return as(static_cast<Float16*>(nullptr));
    case DType::BFloat16:
      return as(static_cast<BFloat16*>(nullptr));
    case DType::Bool:
      return as(static_cast<BoolByte*>(nullptr));
    case DType::Int8:
      return as(static_cast<int8_t*>(nullptr));
    case DType::Int16:
      return as(static_cast<int16_t*>(nullptr));
    case DType::Int32:
      return as(static_cast<int32_t*>(nullptr));
    case DType::Int64:
      return as(static_cast<int64_t*>(nullptr));
    case DType::UInt8:
      return as(static_cast<uint8_t*>(nullptr));
    case DType::UInt16:
    case DType::Bits16:
      return as(static_cast<uint16_t*>(nullptr));
    case DType::UInt32:
      return as(static_cast<uint32_t*>(nullptr));
    case DType::UInt64:
      return as(static_cast<uint64_t*>(nullptr));
    default:
      fail("it cannot compute with {}", name_of(tensor.dtype));
  }
}

template <class T>
constexpr bool kIsHalf = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

template <class Number>
void store_number(const Tensor& tensor, int64_t offset, Number value) {
  with_element(tensor, offset, [value]<class T>(T& element) {
    if constexpr (std::is_same_v<T, BoolByte>) {
      element.byte = value != 0 ? 1 : 0;
    } else if constexpr (kIsHalf<T>) {
      element = T(static_cast<float>(value));
    } else if constexpr (std::is_integral_v<T> && std::is_floating_point_v<Number>) {
      element = static_cast<T>(truncate_to_integer(value));
    } else {
      element = static_cast<T>(value);
    }
  });
}

}  // namespace

double load_real(const Tensor& tensor, int64_t offset) {
  return with_element(tensor, offset, [](auto element) { return static_cast<double>(element); });
}

int64_t load_integer(const Tensor& tensor, int64_t offset) {
  return with_element(tensor, offset, []<class T>(T element) {
    if constexpr (kIsHalf<T> || std::is_floating_point_v<T>) {
      return truncate_to_integer(element);
    } else {
      return static_cast<int64_t>(element);
    }
  });
}

void store(const Tensor& tensor, int64_t offset, double value) {
  store_number(tensor, offset, value);
}

void store(const Tensor& tensor, int64_t offset, int64_t value) {
  store_number(tensor, offset, value);
}

void store(const Tensor& tensor, int64_t offset, const Scalar& value) {
  if (const auto* real = std::get_if<double>(&value)) return store(tensor, offset, *real);
  store(tensor, offset, scalar_as<int64_t>(value));
}

void copy_element(const Tensor& to, int64_t to_offset, const Tensor& from, int64_t from_offset) {
  if (to.dtype == from.dtype) {
    const auto size = static_cast<int64_t>(size_of(to.dtype));
    std::memmove(to.data + to_offset * size, from.data + from_offset * size, size);
  } else if (is_floating(from.dtype)) {
    store(to, to_offset, load_real(from, from_offset));
  } else {
    store(to, to_offset, load_integer(from, from_offset));
  }
}

void copy_elements(const Tensor& to, const Tensor& from) {
  if (to.sizes != from.sizes) {
    fail("it cannot copy {} to {}", type_string(from), type_string(to));
  }
  if (to.numel() == 0) return;
  if (to.dtype == from.dtype && to.is_contiguous() && from.is_contiguous()) {
    std::memmove(to.data, from.data, to.nbytes());
    return;
  }
  for_each_offset<2>({&to, &from}, [&](const auto& at) { copy_element(to, at[0], from, at[1]); });
}

Tensor converted(const Tensor& tensor, DType dtype) {
  if (tensor.dtype == dtype) return tensor;
  if (!tensor.has_data()) return Tensor::without_data(dtype, tensor.sizes);
  Tensor result = Tensor::zeros(dtype, tensor.sizes);
  copy_elements(result, tensor);
  return result;
}

void fill_elements(const Tensor& tensor, const Scalar& value) {
  for_each_offset<1>({&tensor}, [&](const auto& at) { store(tensor, at[0], value); });
}

}  // namespace etlens
