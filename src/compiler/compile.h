#pragma once

#include <functional>
#include <map>
#include <optional>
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

class Rules;

/// By name, the outputs of methods that take nothing and compute nothing.
using ConstantMethods = std::map<std::string, std::vector<Value>, std::less<>>;

struct LlmOptions {
  bool uses_kernels = true;       // Those of ExecuTorch's LLM library.
  bool keeps_all_logits = false;  // The runner reads only the last token's.
};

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
  const Rules* rules = nullptr;  // For the graph's own nodes, before the built-in ones.
  /// The oldest release that must have the program's kernels. Give `target_named` the same one.
  Release oldest_runtime = kNewestRelease;
  std::optional<LlmOptions> llm;  // Makes a program for ExecuTorch's TextLLMRunner.
  ConstantMethods constants;      // They override the metadata of `llm`.
};

/// Of the method that takes the prompt.
struct LlmSummary {
  struct SlowAttention {
    std::string module;
    std::string reason;
  };

  std::string prompt_method;
  int64_t room_for_positions = 0;  // In its second input.
  int64_t context = 0;
  int64_t most_tokens = 0;  // In one call.
  int64_t vocabulary = 0;
  bool has_cache = false;
  bool uses_kernels = false;
  uint64_t cache_bytes = 0;
  size_t fast_attention = 0;  // The layers that read only as much of the cache as is in use.
  std::vector<SlowAttention> slow_attention;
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
  // One for each model. Constant methods come after theirs.
  std::vector<Model> lowered;  // Each node has a debug handle of its own, from 1.
  std::vector<DebugMap> debug_maps;
  std::vector<uint64_t> lower_bounds;  // One for each method.
  std::optional<LlmSummary> llm;
};

/// Each model becomes a method. The same models always give the same program.
Compiled compile(std::vector<Model> models, const CompileOptions& options = {});

std::vector<std::string> pass_names(const Target& target = portable_target());

}  // namespace etlens::compiler
