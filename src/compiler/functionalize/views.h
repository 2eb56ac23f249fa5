// Which operators give views, and how a change to a view is carried back to what it views.
#pragma once

#include <optional>
#include <string>

#include <etlens/compiler/functionalize/graph_writer.h>

namespace etlens::compiler::functional {

enum class ViewKind {
  Same,     // detach, and a cast that changes nothing.
  Reshape,  // The same elements in the same order.
  Swap,     // transpose: its own inverse.
  Permute,
  MoveDim,
  Part,  // slice, select and diagonal, which each have a scatter.
  Narrow,
  Pieces,        // split and unbind: each result is a Part.
  Take,          // Elements by their positions, each at most once.
  Irreversible,  // Elements may repeat, as after expand or unfold.
};

/// Nothing unless the node's results share memory with its first argument in eager PyTorch.
std::optional<ViewKind> view_kind_of(const Node& node, const Graph& graph);

/// Whether each result is a view of an operand, but of none of the kinds above: a list of views, as
/// from meshgrid, or any arrangement of elements, as from einsum or as_strided.
bool rearranges_operands(const Node& node, const Graph& graph);

/// For such a node, whether two elements of `result` may be one element of `source`.
bool may_repeat_elements(const Node& node, const TensorType& source, const TensorType& result);

/// For each result of a node of the kind Pieces, the slice or select that gives it alone.
std::vector<Node> parts_of(const Node& pieces, GraphWriter& writer);

/// The tensor `base`, with the elements that `view` takes from it replaced by `changed`.
std::string write_through(const Node& view, ViewKind kind, const std::string& base,
                          const std::string& changed, const Origin& origin, GraphWriter& writer);

/// `reshape` and `contiguous` copy only what they must, and a dimension of size 1 never makes them.
/// So one that copies on the example inputs may give a view at other sizes.
bool may_alias_at_size_one(const Node& node, const Graph& graph);

/// The guards, as in ExportedGraph::guards, under which such a node always copies.
std::vector<std::string> guards_of_copy(const Node& node, const Graph& graph);

}  // namespace etlens::compiler::functional
