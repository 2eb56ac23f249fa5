#pragma once

#include <etlens/compiler/method_writer.h>
#include <etlens/ir/function.h>

namespace etlens::compiler {

/// Control flow becomes jumps. Debug handles are those that `to_graph` gives. Memory is not planned
/// yet: each tensor has bytes of its own.
MethodWriter emit(const ir::Function& function);

}  // namespace etlens::compiler
