#pragma once

#include <etlens/ir/function.h>

namespace etlens::ir {

/// One line for each operation, with its regions indented below it:
///
///     y: f32[s0, 3] = aten::add.out(x, 1, 1)
///     yield(y)
///
/// A value without a name is written as "%7".
std::string to_string(const Function& function);

/// The operation's own line, without its regions.
std::string to_string(const Function& function, const Op& op);

}  // namespace etlens::ir
