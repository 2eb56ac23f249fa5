// Orders the operations so that a delegate takes its share of them in as few calls as possible.
#pragma once

#include <functional>

#include <etlens/ir/function.h>

namespace etlens::ir {

enum class Side {
  Portable,
  Delegate,
  WithUsers,     ///< A part of what its users become, which are delegated.
  Either,        ///< Delegated, unless that takes another call.
  LastResort,    ///< Portable, unless that takes another call.
  WithOperands,  ///< A view, which costs nothing on either side.
};

/// Sets each operation's `partition`. No call gets more than `most_arguments` inputs and outputs.
void partition(Function& function, const std::function<Side(const Op&)>& side_of,
               size_t most_arguments);

}  // namespace etlens::ir
