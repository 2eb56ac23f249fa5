#pragma once

#include <etlens/core/bytes.h>
#include <etlens/core/file.h>
#include <etlens/program/program.h>

namespace etlens {

bool is_pte(const Bytes& bytes);

/// Reads a .pte. Constants and blobs stay in the file, untouched. Indices within a method are not
/// checked here, so that `structural_problems` can report all of them.
Program read_pte(const File& file);

/// The default limit of FlatBuffers' verifier, which ExecuTorch's runtime applies when asked to
/// verify a program, as by its Python bindings. A value or an instruction takes two tables or more.
constexpr uint32_t kMostStockTables = 1'000'000;

/// Whether it is above that limit. `pte` is an undamaged file, or just its FlatBuffer.
bool has_too_many_tables(const Bytes& pte);

/// Whether it has no segment for constants, as in files from before ExecuTorch 0.4. The runtime
/// refuses such a file even if it has no constants.
bool has_inline_constants(const Bytes& pte);

}  // namespace etlens
