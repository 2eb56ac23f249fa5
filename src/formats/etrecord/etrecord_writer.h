#pragma once

#include <span>
#include <string>

#include <etlens/graph/debug_map.h>
#include <etlens/graph/model.h>

namespace etlens {

/// Writes an ETRecord whose edge graphs are lowered models (see
/// compiler/functionalize/functionalize.h), with one map for each. The same models always give the
/// same bytes.
void write_etrecord(std::span<const Model> lowered, std::span<const DebugMap> maps,
                    const std::string& path);

}  // namespace etlens
