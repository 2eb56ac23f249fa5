#pragma once

#include <etlens/core/file.h>
#include <etlens/program/bundle.h>

namespace etlens {

bool is_bpte(const Bytes& bytes);

Bundle read_bpte(const File& file);

}  // namespace etlens
