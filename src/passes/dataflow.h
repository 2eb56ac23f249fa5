// What constrains the order of one region's operations, and the memory that they pass on.
#pragma once

#include <vector>

#include <etlens/ir/function.h>

namespace etlens::ir {

struct Dataflow {
  /// The memory of a tensor that an operation makes, and of all views of it.
  struct Buffer {
    uint64_t bytes = 0;
    std::vector<size_t> readers;  // Steps.
    bool is_output = false;
  };

  /// An operation, together with its regions. No list has an entry twice.
  struct Step {
    Op* op = nullptr;
    std::vector<size_t> needs;  // The steps that must run before it, in their original order.
    std::vector<size_t> followers;
    std::vector<size_t> reads;  // Buffers.
    std::vector<size_t> makes;
    uint64_t region_bytes = 0;  // What its regions take while it runs. The caller sets it.
  };

  std::vector<Buffer> buffers;
  std::vector<Step> steps;  // One for each operation but the yield.

  Dataflow(const Function& function, Region& region);
};

}  // namespace etlens::ir
