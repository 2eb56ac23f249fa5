// What upstream's emitter makes of a node.
#pragma once

#include <etlens/analysis/join/outline.h>
#include <etlens/graph/graph.h>

namespace etlens {

/// Whether the kernel call could be the node's operator, going by their names.
bool is_kernel_for(const OutlinedInstruction& instruction, const Node& node);

/// Views, checks and allocations, which often leave no instruction.
bool may_emit_nothing(const Node& node);

/// Operators that may be decomposed or replaced after a record's graph was taken, such as a linear
/// that a partitioner kept whole and then did not take. Their kernels can have any name.
bool may_be_rewritten(const Node& node);

/// The operators, by base name, that can give an XNNPACK event such as "TanH (NC) #1". Empty for
/// an event that XNNPACK may add by itself, or that is not its own.
std::vector<std::string_view> sources_of_xnnpack_event(std::string_view event);

}  // namespace etlens
