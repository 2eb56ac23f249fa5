#pragma once

#include <etlens/core/file.h>
#include <etlens/program/program.h>

namespace etlens {

bool is_ptd(const Bytes& bytes);

/// Reads the weights that a program keeps outside its .pte.
NamedData read_ptd(const File& file);

}  // namespace etlens
