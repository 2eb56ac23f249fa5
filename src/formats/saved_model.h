// What a .pt2 and an ETRecord share in how they save a model's weights and inputs.
#pragma once

#include <etlens/formats/pickle/torch_pickle.h>
#include <etlens/graph/model.h>

namespace etlens {

/// Gives a graph the weights that it names, aligned. Those that share bytes still do. Throws if one
/// is missing, has no data, or is of another type.
Model model_with_weights(ExportedGraph exported, const TensorsByName& weights);

/// A model is of use without its sample inputs, so a problem with them is not thrown.
struct SampleInputs {
  std::optional<std::vector<Value>> values;
  std::string problem;  // Empty if they were read, or if none were saved.
};

/// From a pickle of one call's inputs, which may be empty.
SampleInputs read_sample_inputs(const Bytes& pickle, const ExportedGraph& exported);

}  // namespace etlens
