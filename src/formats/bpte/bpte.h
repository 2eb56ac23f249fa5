// The file of a bundled program: a .pte with its test cases.
#pragma once

#include <string>

#include <etlens/core/file.h>
#include <etlens/program/bundle.h>

namespace etlens {

bool is_bpte(const Bytes& bytes);

Bundle read_bpte(const File& file);

/// Tensors keep their dimension order, which must be the method's: upstream copies their bytes.
void write_bpte(const Bundle& bundle, const std::string& path);

}  // namespace etlens
