// Rewrites a method so that it runs fast, and gives the same results.
#pragma once

#include <vector>

#include <etlens/program/lifetimes.h>
#include <etlens/runtime/run_options.h>
#include <etlens/runtime/value_table.h>
#include <etlens/trace/trace.h>

namespace etlens {

struct TunedMethod {
  /// Its values begin with the original's, and it has the same inputs and outputs.
  Method method;
  ConstantOverrides constants;
  /// For each instruction, the original one that it is a part of. They never decrease.
  std::vector<int32_t> origins;
  /// What became of the original instructions that no longer run as written.
  std::map<int32_t, Fate> fates;
};

/// `use` must show no collision, and `require_runnable` must have passed. Nothing comes back
/// for a method that is too odd to rewrite: running it faithfully then shows what is wrong.
std::optional<TunedMethod> tune(const Method& method, const MemoryUse& use,
                                const NamedData& named_data, const SharedArenas& shared,
                                const OperatorTable& table, Workspace& workspace);

/// The operator for a name in a tuned method, and whether it stands for that operator's view.
std::pair<const Operator*, bool> resolve_tuned(const OperatorName& name,
                                               const OperatorTable& table);

}  // namespace etlens
