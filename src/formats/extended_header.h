// The header that a .pte or a .ptd has inside its FlatBuffer, right after the identifier.
//
//   byte    0             4           8      12         16         24         32         40
//   .pte    root offset   identifier  magic  own size   tables'    segments'  segments'
//                                                       size       base       size
//   .ptd    root offset   identifier  magic  own size   tables'    tables'    segments'  segments'
//                                                       offset     size       base       size
#pragma once

#include <cstdint>
#include <string_view>

namespace etlens::extended_header {

constexpr uint64_t kStart = 8;
constexpr uint64_t kOwnSizeAt = 12;

constexpr std::string_view kPteMagic = "eh00";
constexpr uint64_t kPteTablesSizeAt = 16;
constexpr uint64_t kPteSegmentsBaseAt = 24;

constexpr std::string_view kPtdMagic = "FH01";
constexpr uint64_t kPtdSegmentsBaseAt = 32;

}  // namespace etlens::extended_header
