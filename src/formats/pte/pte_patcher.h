#pragma once

#include <string>

#include <etlens/core/file.h>
#include <etlens/program/program.h>

namespace etlens {

/// Writes `original` with the placements and arena sizes of `replanned`, which must otherwise be
/// what `read_pte` gave. Every other byte stays, so fields that we do not know survive.
void write_pte_with_plan(const File& original, const Program& replanned, const std::string& path);

}  // namespace etlens
