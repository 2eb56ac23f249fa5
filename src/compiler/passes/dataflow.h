// What constrains the order of one lowered graph's nodes, and the memory that they pass on.
#pragma once

#include <vector>

#include <etlens/graph/graph.h>

namespace etlens::compiler {

struct Dataflow {
  /// The memory of a tensor that a node makes, and of all views of it.
  struct Buffer {
    uint64_t bytes = 0;
    std::vector<size_t> readers;  // Steps.
    bool is_output = false;
  };

  /// A node, together with its bodies. No list has an entry twice.
  struct Step {
    std::vector<size_t> needs;  // The steps that must run before it, in their original order.
    std::vector<size_t> followers;
    std::vector<size_t> reads;  // Buffers.
    std::vector<size_t> makes;
    uint64_t body_bytes = 0;  // What its bodies take while it runs. The caller sets it.
  };

  std::vector<Buffer> buffers;
  std::vector<Step> steps;  // One per node.

  /// `top` has the types.
  Dataflow(const Graph& graph, const Graph& top);
};

}  // namespace etlens::compiler
