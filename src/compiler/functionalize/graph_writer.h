// What the passes over a graph as PyTorch exported it share.
#pragma once

#include <string>
#include <vector>

#include <etlens/core/name_map.h>
#include <etlens/graph/graph.h>
#include <etlens/ops/operator_table.h>

namespace etlens::compiler::functional {

/// Appends nodes to one graph, whose value names are its own.
class GraphWriter {
 public:
  explicit GraphWriter(Graph& graph) : graph_(graph) {}

  Graph& graph() { return graph_; }
  const TensorType& type_of(const std::string& name) const;

  /// `name` if it is still free, and otherwise one like it.
  std::string claim(std::string_view name);

  /// Takes the graph's nodes out of it. The names of their results and of its inputs stay claimed.
  std::vector<Node> take_nodes();

  /// Appends a node with one result, and returns the result's name.
  std::string add(std::string_view op, std::vector<Node::Input> inputs, const TensorType& type,
                  const Origin& origin);
  std::string cast(const std::string& tensor, DType dtype, const Origin& origin);

  // Integers, which are literals wherever they can be.
  Argument size_of(const std::string& tensor, size_t dim, const Origin& origin);
  Argument sum(const Argument& a, const Argument& b, const Origin& origin);

 private:
  std::string append(std::string_view op, std::vector<Node::Input> inputs, const Origin& origin);

  Graph& graph_;
  NameSet taken_;
  size_t suffix_ = 0;
};

inline Argument use_of(std::string name) { return {ValueName{std::move(name)}}; }

/// In sympy's constructor form, even if it is static.
std::string expression_of(const SymbolicSize& size);

template <class T>
T input_or(const Node& node, std::string_view name, T fallback) {
  const Argument* argument = node.find_input(name);
  const T* value = argument != nullptr ? argument->get_if<T>() : nullptr;
  return value != nullptr ? *value : fallback;
}

/// Whether it is an ATen operator such as add_ or __iand__.
bool is_in_place(std::string_view op);

/// "aten.add_.Tensor at model.py:12", for messages.
std::string describe_call(const Node& node);

}  // namespace etlens::compiler::functional
