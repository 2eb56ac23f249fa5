#pragma once

#include <etlens/ir/function.h>

namespace etlens::ir {

/// Throws an InternalError unless each value is defined once and in reach of its uses, the use
/// lists are exact, types are whole, and each operation has the arguments and regions of its kind.
/// `after` names the step that is to blame.
void verify(const Function& function, std::string_view after);

}  // namespace etlens::ir
