// Finds the names of weights in a record. A program keeps none, and a delegate may keep only
// hashes.
#pragma once

#include <etlens/analysis/join/method_graph.h>
#include <etlens/core/name_map.h>

namespace etlens {

struct WeightName {
  std::string tensor;  // Empty if only the module is known, as for a bias made by folding.
  std::optional<std::string> module;

  /// From a full name such as "encoder.dense.weight".
  static WeightName of_path(const std::string& path);
};

/// Names weights by following a graph's edges, which reads none of their bytes.
class WeightNamer {
 public:
  /// `exported` must outlive it.
  explicit WeightNamer(const ExportedGraph& exported);

  /// One name for each constant that was made of `node`'s operands, given by its element count.
  std::vector<WeightName> names_at(const Node& node, const std::vector<int64_t>& counts) const;

 private:
  struct Source {
    std::string_view target;
    int64_t elements = 0;
  };

  /// By the name of each weight, and of each value that is one in another shape or dtype.
  NameViewMap<Source> sources_;
};

/// The name of the tensor among `weights` that has exactly these bytes.
std::optional<WeightName> name_by_content(const TensorsByName& weights, const Bytes& bytes);

}  // namespace etlens
