#pragma once

#include <etlens/compiler/method_writer.h>
#include <etlens/targets/target.h>

namespace etlens::compiler {

/// Control flow becomes jumps. Debug handles are those that `to_graph` gives. Memory is not planned
/// yet: each tensor has bytes of its own.
/// The weights of its partitions go to `named_data`.
MethodWriter emit(const ir::Function& function, const Target& target, NamedData& named_data);

}  // namespace etlens::compiler
