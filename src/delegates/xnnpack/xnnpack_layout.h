// The numbers that a blob's reader and writer share.
#pragma once

#include <cstdint>
#include <string_view>

namespace etlens::xnnpack {

constexpr std::string_view kHeaderMagic = "XH00";
constexpr uint32_t kNoValue = UINT32_MAX;
constexpr uint32_t kInsertedHandle = 65535;
constexpr uint32_t kInputFlag = 1;
constexpr uint32_t kOutputFlag = 2;

/// The graph's version in a blob that we write. Upstream writes "0", and the runtime reads neither.
constexpr const char* kOurVersion = "0+etlens";

}  // namespace etlens::xnnpack
