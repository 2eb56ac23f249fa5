// What goes into `Evaluator::run`, and what comes out.
#pragma once

#include <etlens/graph/model.h>

namespace etlens::comparing {

/// A .pt2 as the evaluator takes it.
Model functionalized(Model model);

/// Those among all the graph's outputs that a call of the program returns.
std::vector<Value> returned_outputs(const ExportedGraph& exported, std::vector<Value> outputs);

}  // namespace etlens::comparing
