// The operators that our compiler could not hand to a delegate, as its lowered graphs record them.
#pragma once

#include <string>
#include <vector>

#include <etlens/graph/graph.h>

namespace etlens {

struct UndelegatedOperator {
  std::string op;  // "aten.embedding.default".
  std::string node;
  std::string module;
  std::string source;  // "model.py:12".
  std::string reason;
};

/// In the graph's order, with those in bodies. Empty for a graph that another compiler lowered.
std::vector<UndelegatedOperator> undelegated_in(const Graph& lowered);

}  // namespace etlens
