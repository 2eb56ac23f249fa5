#pragma once

#include <etlens/core/file.h>
#include <etlens/program/bundle.h>

namespace etlens {

/// The newest version of the schema, and the one that etlens writes.
constexpr uint32_t kBundleVersion = 2;

bool is_bpte(const Bytes& bytes);

Bundle read_bpte(const File& file);

}  // namespace etlens
