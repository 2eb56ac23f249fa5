// The checks that all readers make. A version that etlens does not know is refused, because its
// fields may mean other things.
#pragma once

#include <string_view>
#include <utility>

#include <etlens/core/bytes.h>
#include <etlens/core/error.h>

namespace etlens {

constexpr std::string_view kCopyOrExportAgain = "Copy the whole file again, or export it anew";

/// `what` names the number, as in "the .pte schema".
void require_known_version(std::string_view what, uint64_t version, uint64_t newest);

/// Identifiers such as "ET12" are two letters for the format, and two digits for its version.
/// Whether `bytes` has one of that format at `offset`, in any version.
bool has_identifier_like(const Bytes& bytes, uint64_t offset, std::string_view identifier);

/// Throws if `bytes` has an identifier of that format at `offset`, but of a version after `newest`
/// or before `oldest`, which is by default the same.
void require_known_identifier(const Bytes& bytes, uint64_t offset, std::string_view newest,
                              std::string_view oldest = {});

/// Throws if `map` has the key already. Readers differ in which of two entries they take, so
/// neither can be trusted.
template <class Map>
void add_once(Map& map, std::string_view key, typename Map::mapped_type value) {
  require(map.emplace(key, std::move(value)).second, "it has the key {} twice", key);
}

}  // namespace etlens
