#pragma once

#include <string>

#include <etlens/program/program.h>

namespace etlens {

/// Writes a .pte that ExecuTorch's runtime loads. Equal constants and named data are stored once,
/// and the same program always gives the same bytes. Throws if it has more tables than that runtime
/// takes.
///
/// With `weights_path`, named data and constants go to a .ptd, each under its name; a name that
/// stands for several tensors gets a suffix. Both files appear, or neither.
void write_pte(const Program& program, const std::string& path,
               const std::string& weights_path = "");

/// The same file in memory, with its constants.
Bytes pte_bytes(const Program& program);
uint64_t pte_size(const Program& program);

}  // namespace etlens
