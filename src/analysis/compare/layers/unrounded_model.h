// A quantized model without the rounding of its activations. Its outputs follow a small change
// smoothly, where those of the real model jump as values cross from one step to the next.
#pragma once

#include <etlens/analysis/join/graph_layers.h>
#include <etlens/evaluator/evaluator.h>

namespace etlens::comparing {

/// Nodes keep their names. Each of the `rounded_edges` becomes a node of its own, which passes on
/// the value as it was before the quantize. The quantizes and dequantizes stay, though nothing
/// reads them. Weights are dequantized once and for all, as far as memory allows.
Model unrounded(const Model& model, const GraphLayers& layers, Evaluator& evaluator);

/// Of the node that stands for the edge at `index`.
std::string rounded_edge_name(size_t index);

/// Without the nodes that no output depends on.
Model without_dead_nodes(Model model);

}  // namespace etlens::comparing
