// The ways in which a layer can store its weight and compute.
#pragma once

#include <array>
#include <string_view>

namespace etlens {

enum class Scheme {
  Float,        ///< As it was exported.
  Float16,      ///< The weight is float16, and the arithmetic stays as it was.
  Int8,         ///< Weight, input and result are int8, in ranges that are fixed beforehand.
  Int8Dynamic,  ///< The weight is int8, and each call rounds the input in a range of its own.
  Int4,         ///< The same with a weight of 4 bits, in groups that have a scale each.
};

/// In the order of `Scheme`.
constexpr std::array<std::string_view, 5> kSchemeNames = {"float", "f16", "int8", "int8-dynamic",
                                                          "int4"};

constexpr std::string_view name_of(Scheme scheme) {
  return kSchemeNames.at(static_cast<size_t>(scheme));
}

}  // namespace etlens
