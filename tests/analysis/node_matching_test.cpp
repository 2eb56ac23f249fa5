// `diff` and `compare` must agree on which node of one build is which of another.
#include <etlens/analysis/annotate/sketch.h>
#include <etlens/analysis/compare/reference/value_pairs.h>
#include <etlens/analysis/diff/graph_changes.h>

#include "support/graph_builder.h"
#include "support/testing.h"

namespace etlens {
namespace {

using NamePairs = std::map<std::string, std::string>;

struct SequentialLayer {
  std::string name;
  std::string op;
  int64_t width = 0;
};

// As in an nn.Sequential, each layer's module is named by its position.
Model sequential(const std::vector<SequentialLayer>& layers) {
  GraphBuilder g;
  g.input("x", f32({1, 4}));
  const char* last = "x";
  for (const SequentialLayer& layer : layers) {
    const std::string position = std::to_string(g.graph().nodes.size());
    Node& node = g.node(layer.name, f32({1, layer.width}), layer.op, {{"self", last}});
    node.origin.modules = {{position, position, "Layer"}};
    last = layer.name.c_str();
  }
  return g.model({last});
}

NamePairs pairs_of_compare(const Model& before, const Model& after) {
  NamePairs names;
  for (const auto& [ours, theirs] :
       comparing::pair_values(before.exported.graph, after.exported.graph)) {
    names[ours->name] = theirs->name;
  }
  return names;
}

NamePairs pairs_of_diff(const Model& before, const Model& after) {
  const MethodOverview ours = sketch_of_graph(before.exported, nullptr).method;
  const MethodOverview theirs = sketch_of_graph(after.exported, nullptr).method;
  const NodeMatching matching = match_nodes(node_summaries_of(ours), node_summaries_of(theirs));
  NamePairs names;
  for (size_t i = 0; i < ours.nodes.size(); ++i) {
    const std::optional<size_t> partner = matching.new_of_old[i];
    if (partner && ours.nodes[i].kind == OverviewNode::Kind::Operator) {
      names[ours.nodes[i].name] = theirs.nodes[*partner].name;
    }
  }
  return names;
}

TEST(NodeMatching, DiffAndCompareBothSeeThroughRenumberedModules) {
  const std::string linear = "aten.linear.default";
  const Model before =
      sequential({{"in", linear, 8}, {"relu", "aten.relu.default", 8}, {"out", linear, 2}});
  const Model after = sequential({{"in", linear, 8},
                                  {"relu", "aten.relu.default", 8},
                                  {"inserted", linear, 8},
                                  {"tanh", "aten.tanh.default", 8},
                                  {"out", linear, 2}});
  const NamePairs expected = {{"in", "in"}, {"relu", "relu"}, {"out", "out"}};
  EXPECT_EQ(pairs_of_diff(before, after), expected);
  EXPECT_EQ(pairs_of_compare(before, after), expected);
  EXPECT_EQ(pairs_of_compare(after, before), expected);
}

TEST(NodeMatching, AFoldedBatchNormHasTheValueOfTheLayerBeforeIt) {
  const Model exported =
      sequential({{"conv", "aten.conv2d.default", 8}, {"norm", "aten.batch_norm.default", 8}});
  const Model lowered = sequential({{"folded", "aten.convolution.default", 8}});
  EXPECT_EQ(pairs_of_compare(lowered, exported), (NamePairs{{"folded", "norm"}}));
}

}  // namespace
}  // namespace etlens
