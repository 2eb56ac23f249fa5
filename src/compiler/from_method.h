#pragma once

#include <etlens/ir/function.h>
#include <etlens/ops/operator_table.h>
#include <etlens/program/lifetimes.h>

namespace etlens::compiler {

/// Reads a program's method as a function of one region, and works out how its dynamic sizes follow
/// each other. Jumps, delegate calls and calls that passes cannot reason about become opaque
/// operations. `use` must show no collision, and `table` must have each operator.
ir::Function from_method(const Method& method, const MemoryUse& use, const NamedData& named_data,
                         const OperatorTable& table);

}  // namespace etlens::compiler
