#pragma once

#include <vector>

#include <etlens/api/input_files.h>
#include <etlens/graph/model.h>

namespace etlens {

/// What can be compiled in a file: a .pt2's one method, or the edge graphs of an ETRecord.
std::vector<Model> read_models(const File& file);

/// Those of the files' .pt2 or record. A `name` is given to a lone one, and picks among several.
std::vector<Model> models_to_compile(const InputFiles& files, const std::string& name);

}  // namespace etlens
