#pragma once

#include <etlens/compiler/compile.h>
#include <etlens/ir/function.h>

namespace etlens::compiler {

/// Adds a method to `module`, whose state must be complete. `model` must be functional. The
/// export's size rules and assertions become guards, unless the options say otherwise. Throws one
/// error that lists every operator that the target cannot run.
ir::Function& decompose(const Model& model, const CompileOptions& options, ir::Module& module);

}  // namespace etlens::compiler
