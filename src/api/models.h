#pragma once

#include <vector>

#include <etlens/api/input_files.h>
#include <etlens/graph/model.h>

namespace etlens {

/// What can be compiled in a file: a .pt2's one method, or the edge graphs of an ETRecord.
std::vector<Model> read_models(const File& file);

}  // namespace etlens
