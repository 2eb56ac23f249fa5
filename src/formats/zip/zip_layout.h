// The signatures and numbers that a zip's reader and writer share.
#pragma once

#include <cstdint>

namespace etlens::zip {

constexpr const char* kLocalHeader = "PK\x03\x04";
constexpr const char* kDirectoryEntry = "PK\x01\x02";
constexpr const char* kDirectoryEnd = "PK\x05\x06";
constexpr const char* kZip64DirectoryEnd = "PK\x06\x06";
constexpr const char* kZip64Locator = "PK\x06\x07";

constexpr uint16_t kZip64Field = 1;  // The id of an extra field.

// Methods of compression.
constexpr uint16_t kStored = 0;
constexpr uint16_t kDeflated = 8;

}  // namespace etlens::zip
