#pragma once

#include <etlens/core/file.h>
#include <etlens/program/program.h>

namespace etlens {

bool is_pte(const Bytes& bytes);

/// Reads a .pte. Constants and blobs stay in the file, untouched. Indices within a method are not
/// checked here, so that `structural_problems` can report all of them.
Program read_pte(const File& file);

}  // namespace etlens
