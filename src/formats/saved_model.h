// What a .pt2 and an ETRecord share in how they save a model's weights and inputs.
#pragma once

#include <etlens/formats/pickle/torch_pickle.h>
#include <etlens/graph/model.h>

namespace etlens {

/// Gives a graph the weights that it names, aligned. Throws if one is missing or of another type.
Model model_with_weights(ExportedGraph exported, const TensorsByName& weights);

/// The values in a pickle of one call's inputs. A model is of use without them, so a pickle that is
/// empty or unreadable, or does not suit the graph, gives nothing.
std::optional<std::vector<Value>> read_sample_inputs(const Bytes& pickle,
                                                     const ExportedGraph& exported);

}  // namespace etlens
