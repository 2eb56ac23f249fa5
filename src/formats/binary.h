#pragma once

#include <string>
#include <type_traits>

namespace etlens {

/// The bytes of numbers, one after another with no padding. Each is as wide as its type.
template <class... Numbers>
requires(std::is_arithmetic_v<Numbers>&&...) std::string packed(Numbers... numbers) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&numbers), sizeof numbers), ...);
  return bytes;
}

}  // namespace etlens
