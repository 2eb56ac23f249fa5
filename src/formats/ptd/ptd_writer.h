#pragma once

#include <etlens/core/file.h>
#include <etlens/program/program.h>

namespace etlens {

/// Entries with equal bytes share a segment. The caller commits the file.
void write_ptd(const NamedData& data, OutputFile& file);

}  // namespace etlens
