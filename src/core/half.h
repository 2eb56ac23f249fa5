// The two 16-bit float types. They are for storage: arithmetic happens in float.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace etlens {

/// IEEE binary16: 1 sign, 5 exponent and 10 fraction bits.
struct Float16 {
  uint16_t bits;

  Float16() = default;

  /// Rounds to the nearest, ties to even.
  explicit Float16(float value) {
    const float size = std::fabs(value);
    uint32_t magnitude = std::bit_cast<uint32_t>(size);
    if (std::isnan(value)) {
      magnitude = 0x7E00;
    } else if (size >= 65520.0F) {
      magnitude = 0x7C00;
    } else if (size < 0x1p-14F) {
      magnitude = static_cast<uint32_t>(std::nearbyint(size * 0x1p24F));
    } else {
      magnitude = (magnitude - kBiasChange + 0xFFF + ((magnitude >> 13) & 1)) >> 13;
    }
    bits = static_cast<uint16_t>(magnitude | (std::signbit(value) ? 0x8000 : 0));
  }

  operator float() const {
    const uint32_t magnitude = bits & 0x7FFF;
    float size = 0;
    if (magnitude < 0x400) {
      size = static_cast<float>(magnitude) * 0x1p-24F;
    } else if (magnitude < 0x7C00) {
      size = std::bit_cast<float>((magnitude << 13) + kBiasChange);
    } else {
      size = std::bit_cast<float>((magnitude << 13) | 0x7F800000);
    }
    return (bits & 0x8000) != 0 ? -size : size;
  }

 private:
  static constexpr uint32_t kBiasChange = uint32_t{127 - 15} << 23;
};

/// The upper half of a float.
struct BFloat16 {
  uint16_t bits;

  BFloat16() = default;

  /// Rounds to the nearest, ties to even.
  explicit BFloat16(float value) {
    const auto wide = std::bit_cast<uint32_t>(value);
    bits = static_cast<uint16_t>(std::isnan(value) ? 0x7FC0
                                                   : (wide + 0x7FFF + ((wide >> 16) & 1)) >> 16);
  }

  operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

}  // namespace etlens
