#pragma once

#include <etlens/core/file.h>
#include <etlens/trace/trace.h>

namespace etlens {

bool is_etdump(const Bytes& bytes);

/// Reads an ETDump, with or without its size prefix. Runs that have no list of events are left out.
Trace read_etdump(const File& file);

}  // namespace etlens
