// What keeps ExecuTorch's own runtime from loading a .pte that etlens can read.
#pragma once

#include <etlens/core/bytes.h>

namespace etlens {

/// The default of FlatBuffers' verifier, which the runtime uses when it is asked to verify a
/// program, as its Python bindings do. Each value and each instruction takes two tables or more.
constexpr uint32_t kMostStockTables = 1'000'000;

/// These two take a .pte that is not damaged, or just its FlatBuffer.
bool has_too_many_tables(const Bytes& pte);

/// Whether it has no segment for constants, as in files from before ExecuTorch 0.4. The runtime
/// refuses such a file even if it has no constants.
bool has_inline_constants(const Bytes& pte);

}  // namespace etlens
