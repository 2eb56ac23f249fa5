#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include <etlens/core/release.h>
#include <etlens/graph/debug_map.h>
#include <etlens/graph/model.h>
#include <etlens/ir/state.h>
#include <etlens/ops/operator_table.h>
#include <etlens/program/program.h>
#include <etlens/targets/targets.h>

namespace etlens::compiler {

struct CompileOptions {
  bool optimize = true;
  std::function<void(std::string_view pass, const Model& model)> after_pass;
  bool plans_quickly = false;  // Leaves out the search for the smallest arena.
  bool shares_state = true;    // Between methods.
  bool keeps_guards = true;    // Inputs that break the export's size rules fail the call.
  const Target* target = &portable_target();
  /// Refuses what the target's runtime would get wrong. A program that only etlens runs needs no
  /// such care.
  bool checks_target = true;
  /// With operators of your own, the app must register their kernels under the same names.
  const OperatorTable* operators = &OperatorTable::built_in();
  /// The oldest release that must have the program's kernels. Give `target_named` the same one.
  Release oldest_runtime = kNewestRelease;
};

/// The arena that upstream's share_mutable_buffers gives to state.
constexpr uint32_t kStateArena = 2;

struct ProgramState {
  std::vector<ir::StateBuffer> buffers;
  /// The names of those that are kept apart only because their types or initial values differ.
  std::set<std::string> mismatched;
};

struct Compiled {
  /// Each constant's `data` is contiguous, and its `name` is that of its weight. State has a
  /// placement and a name, and `data` unless it is shared.
  Program program;
  ProgramState state;  // Empty for a lone method.
  // One for each model. A model with gradients also adds three constant methods, after all others.
  std::vector<Model> lowered;  // Each node has a debug handle of its own, from 1.
  std::vector<DebugMap> debug_maps;
  std::vector<uint64_t> lower_bounds;  // One for each method.
};

/// Each model becomes a method. The same models always give the same program.
Compiled compile(std::vector<Model> models, const CompileOptions& options = {});

std::vector<std::string> pass_names(const Target& target = portable_target());

}  // namespace etlens::compiler
