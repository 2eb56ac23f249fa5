// Writes a function of the IR as a graph, for a record.
#pragma once

#include <etlens/graph/model.h>
#include <etlens/ir/function.h>

namespace etlens::compiler {

struct InputPort {
  ir::Argument value;
  PortRole role;
};

/// The function's inputs, less the weights that nothing uses, and then its other constants. One
/// that was computed from a weight is named after it, as in "fc.weight_folded", so that whoever
/// reads the record or the .ptd can tell where it belongs.
std::vector<InputPort> input_ports(const ir::Function& function);

/// `source` is the model that the function came from. Nodes get debug handles from 1, in the order
/// of `ir::walk`. A body uses the values around it by name, and the top graph has all types.
Model to_graph(const ir::Function& function, const Model& source);

}  // namespace etlens::compiler
