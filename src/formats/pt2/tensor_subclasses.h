// A weight that is a tensor subclass, as torchao's quantize_() makes them, wraps plain tensors. The
// graph reads each with a node of its own, and has the rest of the subclass's code inlined.
#pragma once

#include <etlens/graph/graph.h>

namespace etlens {

/// Makes each inner tensor a weight, with a target such as "fc.weight.qdata", and drops the
/// wrappers that nothing reads then.
void lift_inner_tensors(ExportedGraph& exported);

}  // namespace etlens
