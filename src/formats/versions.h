// Refuses the versions of a format that etlens does not know, whose fields may mean other things.
#pragma once

#include <string_view>

#include <etlens/core/bytes.h>

namespace etlens {

/// `what` names the number, as in "the .pte schema".
void require_known_version(std::string_view what, uint64_t version, uint64_t newest);

/// Identifiers such as "ET12" are two letters for the format, and two digits for its version.
/// Whether `bytes` has one of that format at `offset`, in any version.
bool has_identifier_like(const Bytes& bytes, uint64_t offset, std::string_view identifier);

/// Throws if `bytes` has an identifier of that format at `offset`, but of a version after `newest`
/// or before `oldest`, which is by default the same.
void require_known_identifier(const Bytes& bytes, uint64_t offset, std::string_view newest,
                              std::string_view oldest = {});

}  // namespace etlens
