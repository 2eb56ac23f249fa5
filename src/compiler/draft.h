// Compilation in two halves, so that the quantizer can finish one draft in several ways.
#pragma once

#include <etlens/compiler/compile.h>
#include <etlens/ir/function.h>

namespace etlens::compiler {

struct Draft {
  std::vector<Model> models;  // Without their graphs and weights, which are in `module` now.
  ProgramState state;
  ir::Module module;  // A method for each model.
  size_t passes_done = 0;
  std::optional<LlmSummary> llm;

  /// Values keep their ids, and constants share their elements.
  Draft clone() const { return {models, state, module.clone(), passes_done, llm}; }
};

/// Runs the first `pass_count` of the target's passes.
Draft start_compiling(std::vector<Model> models, const CompileOptions& options, size_t pass_count);

Compiled finish_compiling(Draft draft, const CompileOptions& options);

}  // namespace etlens::compiler
