// Makes one buffer of the state that several methods have in common, as it is in PyTorch.
#pragma once

#include <span>

#include <etlens/compiler/compile.h>
#include <etlens/compiler/method_writer.h>

namespace etlens::compiler {

/// The models must be functional. With `shares`, buffers of the same name, type and initial value
/// are one, and a model that only reads such a buffer is marked as changing it, so that no pass
/// takes it for a constant.
ProgramState gather_state(std::span<Model> models, bool shares);

/// Gives each buffer bytes of its own in the state arena, where no other method can overwrite it,
/// even if an app lets all methods use the same arenas.
void place_state(std::span<const ir::StateBuffer> buffers, std::span<MethodWriter> writers);

}  // namespace etlens::compiler
