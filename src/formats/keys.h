#pragma once

#include <string_view>
#include <utility>

#include <etlens/core/error.h>

namespace etlens {

/// Throws if `map` has the key already. Readers differ in which of two entries they take, so
/// neither can be trusted.
template <class Map>
void add_once(Map& map, std::string_view key, typename Map::mapped_type value) {
  require(map.emplace(key, std::move(value)).second, "it has the key {} twice", key);
}

}  // namespace etlens
