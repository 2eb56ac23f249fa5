// What the optimizing passes share: one walk over a lowered graph, and questions about its values.
#pragma once

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include <etlens/compiler/lowered.h>
#include <etlens/compiler/nodes.h>
#include <etlens/core/name_map.h>

namespace etlens::compiler {

/// Shows a pass each node that has no bodies, in the order of execution and at any depth.
class Rewriter {
 public:
  enum class Verdict { Keep, Drop };

  explicit Rewriter(Model& model);

  /// `visit` may change the node, whose operands reflect all replacements so far.
  void run(const std::function<Verdict(Node&)>& visit);

  /// From here on, whatever reads `value` reads `replacement`.
  void replace(const Argument& value, const Argument& replacement);

  /// Adds a call before the node being visited, with its origin, and returns the result.
  Argument insert_before(const Node& node, std::string_view op, std::vector<Argument> arguments,
                         TensorType type);

  /// One that is made of a weight is named after it, as in "fc.weight_folded", so that whoever
  /// reads the record or the .ptd can tell where it belongs.
  Argument new_constant(std::string_view stem, const Tensor& tensor, std::string_view weight_path);

  /// Such as "fc.weight". Empty unless the value is a weight that has a place in the user's model.
  std::string weight_path(const Argument& value) const;

  // These give null for an argument that is not such a value.
  Node* producer(const Argument& value) const;  // Only one that was visited and is in scope.
  const Tensor* constant(const Argument& value) const;
  const TensorType* type(const Argument& value) const;

  /// Nothing unless it is a tensor of a static shape.
  std::optional<Dims> static_sizes(const Argument& value) const;

  /// How often the graph read the value when the walk began, with the reads that it took over.
  size_t use_count(const Argument& value) const;

 private:
  void rewrite(Graph& graph, const std::function<Verdict(Node&)>& visit);
  void apply_replacements(Argument& argument) const;
  void append(Node node);

  Model& model_;
  std::deque<Node>* kept_ = nullptr;  // Of the innermost graph. Nodes stay put as it grows.
  NameMap<Node*> producers_;
  NameMap<const Tensor*> constants_;
  NameMap<std::string> weight_paths_;
  NameMap<size_t> use_counts_;
  NameMap<std::string> replacements_;
};

}  // namespace etlens::compiler
