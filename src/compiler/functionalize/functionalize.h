// The passes over a graph as PyTorch exported it, which come before the IR.
#pragma once

#include <etlens/graph/model.h>
#include <etlens/ops/operator_table.h>

namespace etlens::compiler {

/// Replaces wrap_with_set_grad_enabled, wrap_with_autocast and with_effects with what they wrap.
void inline_wrappers(Model& model);

/// Removes in-place operators. The last value of each buffer or input that changed becomes an
/// output with the role BufferMutation or InputMutation, before the user's outputs. Buffers that
/// share storage become views of one buffer. `operators` says what a custom operator changes.
void functionalize(Model& model, const OperatorTable& operators = OperatorTable::built_in());

namespace functional {

// The steps of `functionalize` for weights that share storage.

/// Makes one buffer of those that overlap, and the others views of it. It does so even where
/// nothing writes them, since another method may.
void merge_aliased_buffers(Model& model);

/// Throws if the model changes one of the overlapping weights that could not be merged.
void refuse_writes_to_shared_weights(const Model& model);

}  // namespace functional

}  // namespace etlens::compiler
