// The numbers that a blob's reader and writer share.
//
// The header: 4 zero bytes, the magic, its own length (u16), the graph's offset and size (u32), and
// the constants' offset (u32) and size (u64).
#pragma once

#include <cstdint>
#include <string_view>

namespace etlens::xnnpack {

constexpr std::string_view kHeaderMagic = "XH00";
constexpr uint64_t kHeaderMagicAt = 4;
constexpr uint64_t kGraphOffsetAt = 10;
constexpr uint64_t kGraphSizeAt = 14;
constexpr uint64_t kConstantsOffsetAt = 18;
constexpr uint64_t kConstantsSizeAt = 22;
constexpr uint16_t kHeaderSize = 30;

constexpr uint32_t kNoValue = UINT32_MAX;
constexpr uint32_t kInsertedHandle = 65535;
constexpr uint32_t kInputFlag = 1;
constexpr uint32_t kOutputFlag = 2;

/// The graph's version in a blob that we write. Upstream writes "0", and the runtime reads neither.
constexpr const char* kOurVersion = "0+etlens";

}  // namespace etlens::xnnpack
