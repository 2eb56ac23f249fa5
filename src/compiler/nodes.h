// Reading and changing a single node or argument.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include <etlens/graph/graph.h>

namespace etlens::compiler {

/// Lets `edit` change each name in `argument`, but not those in bodies.
void edit_names(Argument& argument, const std::function<void(std::string&)>& edit);

/// Gives each of the node's bodies to `edit`. Bodies may be shared, so it gets a copy.
void edit_bodies(Node& node, const std::function<void(Graph&)>& edit);

/// The name of a value. Throws for any other argument.
const std::string& name_in(const Argument& value);

/// One for each result of the node's operator. Null stands for one that has no name.
std::vector<const ValueName*> result_names(const Node& node);

/// Nothing unless the argument is a list of literal integers.
std::optional<Dims> literal_integers(const Argument& argument);

template <class Range>
Argument integer_list(const Range& integers) {
  Argument::List items;
  for (const auto integer : integers) items.push_back({static_cast<int64_t>(integer)});
  return {std::move(items)};
}

inline Argument integer_list(std::initializer_list<int64_t> integers) {
  return integer_list(std::span(integers));
}

/// "aten.add.Tensor", from the argument of a higher-order operator that names it.
std::string wrapped_operator(const Argument& argument);

/// Export wraps a custom operator that changes its arguments, and returns their new values too.
inline bool wraps_custom_update(const Node& node) {
  return node.op.starts_with("higher_order.auto_functionalized");
}

/// The operator and the inputs of the call inside such a node.
Node unwrapped_call(const Node& node);

/// Whether it is one of our own guards, as a record holds them.
bool is_guard(const Node& node);

}  // namespace etlens::compiler
