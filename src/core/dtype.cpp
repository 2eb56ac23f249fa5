#include <array>
#include <limits>

#include <etlens/core/bytes.h>
#include <etlens/core/dtype.h>
#include <etlens/core/error.h>
#include <etlens/core/half.h>

namespace etlens {
namespace {

template <class T>
double load_number(const std::byte* address) {
  return static_cast<double>(load_unaligned<T>(address));
}

double load_bool(const std::byte* address) { return *address == std::byte{0} ? 0 : 1; }

// The 8-bit floats differ in which bit patterns are not ordinary numbers.
enum class Specials { Ieee, NanAllOnes, NanNegativeZero };

template <int kFractionBits, int kBias, Specials kSpecials>
double load_float8(const std::byte* address) {
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  constexpr int kOne = 1 << kFractionBits;
  const int bits = std::to_integer<int>(*address);
  const double sign = (bits & 0x80) != 0 ? -1 : 1;
  const int exponent = (bits & 0x7F) / kOne;
  const int fraction = bits % kOne;
  if (kSpecials == Specials::NanNegativeZero && bits == 0x80) return kNan;
  if (kSpecials == Specials::NanAllOnes && (bits & 0x7F) == 0x7F) return kNan;
  if (kSpecials == Specials::Ieee && exponent == 0x7F / kOne) {
    return fraction == 0 ? sign * std::numeric_limits<double>::infinity() : kNan;
  }
  if (exponent == 0) return sign * std::ldexp(fraction, 1 - kBias - kFractionBits);
  return sign * std::ldexp(kOne + fraction, exponent - kBias - kFractionBits);
}

// A power of two, with no sign and no zero.
double load_exponent(const std::byte* address) {
  const int bits = std::to_integer<int>(*address);
  return bits == 0xFF ? std::numeric_limits<double>::quiet_NaN() : std::ldexp(1, bits - 127);
}

struct DTypeFacts {
  std::string_view name;
  std::string_view short_name;
  size_t size = 0;  // Zero for a number that is not in use.
  bool is_floating = false;
  double (*load)(const std::byte*) = nullptr;
};

// Indexed by DType.
constexpr std::array<DTypeFacts, 30> kDTypes = {{
    {"uint8", "u8", 1, false, load_number<uint8_t>},
    {"int8", "i8", 1, false, load_number<int8_t>},
    {"int16", "i16", 2, false, load_number<int16_t>},
    {"int32", "i32", 4, false, load_number<int32_t>},
    {"int64", "i64", 8, false, load_number<int64_t>},
    {"float16", "f16", 2, true, load_number<Float16>},
    {"float32", "f32", 4, true, load_number<float>},
    {"float64", "f64", 8, true, load_number<double>},
    {"complex32", "c32", 4, false, load_number<Float16>},
    {"complex64", "c64", 8, false, load_number<float>},
    {"complex128", "c128", 16, false, load_number<double>},
    {"bool", "bool", 1, false, load_bool},
    {"qint8", "qi8", 1, false, load_number<int8_t>},
    {"quint8", "qu8", 1, false, load_number<uint8_t>},
    {"qint32", "qi32", 4, false, load_number<int32_t>},
    {"bfloat16", "bf16", 2, true, load_number<BFloat16>},
    {"quint4x2", "qu4x2", 1, false, load_number<uint8_t>},
    {"quint2x4", "qu2x4", 1, false, load_number<uint8_t>},
    {},
    {},
    {},
    {},
    {"bits16", "bits16", 2, false, load_number<uint16_t>},
    {"float8_e5m2", "f8e5m2", 1, true, load_float8<2, 15, Specials::Ieee>},
    {"float8_e4m3fn", "f8e4m3fn", 1, true, load_float8<3, 7, Specials::NanAllOnes>},
    {"float8_e5m2fnuz", "f8e5m2fnuz", 1, true, load_float8<2, 16, Specials::NanNegativeZero>},
    {"float8_e4m3fnuz", "f8e4m3fnuz", 1, true, load_float8<3, 8, Specials::NanNegativeZero>},
    {"uint16", "u16", 2, false, load_number<uint16_t>},
    {"uint32", "u32", 4, false, load_number<uint32_t>},
    {"uint64", "u64", 8, false, load_number<uint64_t>},
}};

constexpr DTypeFacts kExponentOnly{"float8_e8m0fnu", "f8e8m0fnu", 1, true, load_exponent};

const DTypeFacts& facts_of(DType dtype) {
  return dtype == DType::Float8E8M0FNU ? kExponentOnly : kDTypes[static_cast<size_t>(dtype)];
}

}  // namespace

DType dtype_from_code(int64_t code) {
  require(code >= 0 && code < std::ssize(kDTypes) && kDTypes[code].size > 0,
          "{} is not the number of a known dtype", code);
  return static_cast<DType>(code);
}

std::optional<DType> dtype_named(std::string_view name) {
  if (name == kExponentOnly.name) return DType::Float8E8M0FNU;
  for (size_t code = 0; code < kDTypes.size(); ++code) {
    if (kDTypes[code].size > 0 && kDTypes[code].name == name) return static_cast<DType>(code);
  }
  return std::nullopt;
}

std::string_view name_of(DType dtype) { return facts_of(dtype).name; }
std::string_view short_name_of(DType dtype) { return facts_of(dtype).short_name; }
size_t size_of(DType dtype) { return facts_of(dtype).size; }
bool is_floating(DType dtype) { return facts_of(dtype).is_floating; }

DType real_dtype(DType dtype) {
  if (dtype == DType::Complex32) return DType::Float16;
  if (dtype == DType::Complex64) return DType::Float32;
  return dtype == DType::Complex128 ? DType::Float64 : dtype;
}

double load_as_double(DType dtype, const std::byte* address) {
  return facts_of(dtype).load(address);
}

}  // namespace etlens
