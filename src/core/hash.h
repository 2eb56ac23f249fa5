#pragma once

#include <string>
#include <string_view>

namespace etlens {

/// A name for these bytes: their XXH3-128 in base64url, 22 characters. Different contents do not
/// share a name by chance, but the hash is not cryptographic.
std::string content_hash(std::string_view bytes);

}  // namespace etlens
