#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace etlens {

/// An element type, numbered as in ExecuTorch's FlatBuffers. Graph JSON has other numberings.
enum class DType : int8_t {
  UInt8 = 0,
  Int8 = 1,
  Int16 = 2,
  Int32 = 3,
  Int64 = 4,
  Float16 = 5,
  Float32 = 6,
  Float64 = 7,
  Complex32 = 8,
  Complex64 = 9,
  Complex128 = 10,
  Bool = 11,
  QInt8 = 12,
  QUInt8 = 13,
  QInt32 = 14,
  BFloat16 = 15,
  QUInt4x2 = 16,
  QUInt2x4 = 17,
  Bits16 = 22,
  Float8E5M2 = 23,
  Float8E4M3FN = 24,
  Float8E5M2FNUZ = 25,
  Float8E4M3FNUZ = 26,
  UInt16 = 27,
  UInt32 = 28,
  UInt64 = 29,
  Float8E8M0FNU = 44,  // Only in exports; this is PyTorch's number.
};

/// Throws for a number that no dtype has.
DType dtype_from_code(int64_t code);

/// By PyTorch's name, such as "float32".
std::optional<DType> dtype_named(std::string_view name);
std::string_view name_of(DType dtype);

/// "f32", for listings.
std::string_view short_name_of(DType dtype);

size_t size_of(DType dtype);
bool is_floating(DType dtype);
inline bool is_complex(DType dtype) {
  return dtype >= DType::Complex32 && dtype <= DType::Complex128;
}
/// Floating or complex, so that arithmetic rounds.
inline bool is_inexact(DType dtype) { return is_floating(dtype) || is_complex(dtype); }

/// That of a complex number's parts. Any other dtype is its own.
DType real_dtype(DType dtype);

/// The element at `address`, which need not be aligned. A complex number gives its real part, and a
/// quantized or packed one its stored integer.
double load_as_double(DType dtype, const std::byte* address);

}  // namespace etlens
