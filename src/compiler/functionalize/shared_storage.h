#pragma once

#include <vector>

#include <etlens/graph/model.h>

namespace etlens::compiler::functional {

/// The inputs of the graph whose weights lie in overlapping bytes, in groups of two or more.
std::vector<std::vector<size_t>> overlapping_weights(const Model& model);

/// Makes one buffer of those that overlap, and the others views of it. It does so even where
/// nothing writes them, since another method may.
void merge_aliased_buffers(Model& model);

}  // namespace etlens::compiler::functional
