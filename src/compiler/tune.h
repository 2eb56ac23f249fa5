// Rewrites a method so that it runs fast on our executor, and gives the same results.
#pragma once

#include <map>
#include <set>
#include <vector>

#include <etlens/ops/operator_table.h>
#include <etlens/program/lifetimes.h>
#include <etlens/trace/trace.h>

namespace etlens::compiler {

struct TunedMethod {
  /// Its values begin with the original's, and it has the same inputs and outputs.
  Method method;
  std::map<ValueId, Tensor> constants;  // These may have any strides, unlike a file's.
  /// For each instruction, the original one that it is a part of. They never decrease.
  std::vector<int32_t> origins;
  /// What became of the original instructions that no longer run as written.
  std::map<int32_t, Fate> fates;
};

/// Runs the host target's load passes, and plans memory anew, but for the `shared_arenas`. `use`
/// must show no collision, and `table` must have each operator. Throws an Error for a method that
/// is too odd to rewrite.
TunedMethod tune(const Method& method, const MemoryUse& use, const NamedData& named_data,
                 const std::set<uint32_t>& shared_arenas, const OperatorTable& table,
                 Workspace& workspace);

}  // namespace etlens::compiler
