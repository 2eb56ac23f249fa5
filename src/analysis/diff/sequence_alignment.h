// Aligns two lists of nodes in order, preferring few gaps, and gaps of whole layers.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

namespace etlens {

/// Hashes of what makes a node recognisable.
struct NodeTraits {
  size_t op = 0;         // Partners must share it. Each of the others makes a pair more likely.
  size_t form = 0;       // Its shapes and settings.
  size_t role = 0;       // Its module's path, without numbers.
  size_t module = 0;     // The whole path.
  size_t producers = 0;  // The operators that it reads.
  bool starts_layer = true;
};

/// Pairs of an old and a new index.
std::vector<std::pair<size_t, size_t>> align_sequences(const std::vector<NodeTraits>& before,
                                                       const std::vector<NodeTraits>& after);

}  // namespace etlens
