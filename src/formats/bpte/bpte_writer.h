#pragma once

#include <string>

#include <etlens/program/bundle.h>

namespace etlens {

/// Tensors keep their dimension order, which must be the method's: upstream copies their bytes.
void write_bpte(const Bundle& bundle, const std::string& path);

}  // namespace etlens
