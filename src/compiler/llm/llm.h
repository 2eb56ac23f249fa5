// Rewrites a language model for ExecuTorch's TextLLMRunner.
#pragma once

#include <etlens/compiler/draft.h>

namespace etlens::compiler {

/// Finds the caches, the attention over them and the rotations by what the graph computes, and
/// replaces each with its fast form. Throws if the runner could not call the methods.
LlmSummary rewrite_as_llm(Draft& draft, const CompileOptions& options);

/// Whether the runner calls a method of this name for logits.
bool is_llm_method(std::string_view name);

/// Makes the method return only the last token's logits, and compute no more than those need.
void keep_last_logits(ir::Function& function);

/// Renames a decode method that shares its cache, which the runner would call on an empty one.
void hide_decode_from_runner(Compiled& compiled);

/// Adds the methods from which the runner reads the bounds. Throws if a given one states more than
/// the program can take.
ConstantMethods with_llm_metadata(ConstantMethods given, const LlmSummary& summary);

}  // namespace etlens::compiler
