// The file of weights that a program keeps outside its .pte.
#pragma once

#include <etlens/core/file.h>
#include <etlens/program/program.h>

namespace etlens {

bool is_ptd(const Bytes& bytes);

NamedData read_ptd(const File& file);

/// Entries with equal bytes share a segment. The caller commits the file.
void write_ptd(const NamedData& data, OutputFile& file);

}  // namespace etlens
