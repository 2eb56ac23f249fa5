#pragma once

#include <map>
#include <string>

#include <etlens/graph/graph.h>

namespace etlens {

using TensorsByName = std::map<std::string, Tensor, std::less<>>;

/// A method together with its weights.
struct Model {
  std::string name = "forward";
  ExportedGraph exported;
  /// By the `target` of each input that is a parameter, a buffer or a constant.
  TensorsByName weights;
  /// One call's inputs, flattened, if the file has them.
  std::optional<std::vector<Value>> sample_inputs;
  std::string file_name;  // For messages.
  /// Empty unless the file has sample inputs that could not be read.
  std::string missing_example_reason;
};

}  // namespace etlens
