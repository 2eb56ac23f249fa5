#include <etlens/evaluator/graph_walk.h>

namespace etlens {
namespace {

const Graph& graph_of_loop_nodes() {
  static const Graph kWithoutTypes;
  return kWithoutTypes;
}

}  // namespace

PlacedNode LoopNodes::slicing() {
  static const Node kNode{.op = "aten.select_copy.int",
                          .inputs = {{"self", {ValueName{"stack"}}},
                                     {"dim", {int64_t{0}}},
                                     {"index", {ValueName{"index"}}}},
                          .outputs = {{ValueName{"slice"}}}};
  return {&kNode, &graph_of_loop_nodes()};
}

PlacedNode LoopNodes::stacking(size_t slices) {
  Argument::List names(slices);
  for (size_t i = 0; i < slices; ++i) names[i] = {ValueName{std::to_string(i)}};
  const Node node{.op = "aten.stack.default",
                  .inputs = {{"tensors", {std::move(names)}}},
                  .outputs = {{ValueName{"stack"}}}};
  return {&stacking_nodes_.try_emplace(slices, node).first->second, &graph_of_loop_nodes()};
}

bool LoopNodes::includes(const PlacedNode& placed) {
  return placed.graph == &graph_of_loop_nodes();
}

NameViewMap<size_t> last_uses(const Graph& graph) {
  NameViewMap<size_t> last;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string_view name : names_read_by(graph.nodes[i])) last[name] = i;
  }
  for (const std::string_view name : value_names(graph.outputs)) last[name] = graph.nodes.size();
  return last;
}

}  // namespace etlens
