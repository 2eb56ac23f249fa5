// The passes over a graph as PyTorch exported it, which come before the IR.
#pragma once

#include <etlens/graph/model.h>

namespace etlens::compiler {

/// Replaces wrap_with_set_grad_enabled and wrap_with_autocast with their bodies.
void inline_wrappers(Model& model);

/// Removes in-place operators. The last value of each buffer or input that changed becomes an
/// output with the role BufferMutation or InputMutation, before the user's outputs. Buffers that
/// share storage become views of one buffer.
void functionalize(Model& model);

}  // namespace etlens::compiler
