#include <etlens/core/statistics.h>
#include <etlens/evaluator/evaluator.h>

#include "support/graph_builder.h"
#include "support/testing.h"

namespace etlens {
namespace {

using testing::Pair;

Arg body_of(const std::string& name, const std::string& op, const TensorType& type) {
  GraphBuilder body;
  body.input("a", type);
  body.node(name, type, op, {{"self", "a"}});
  return body.body({name.c_str()});
}

// y = x * w; z = relu(y) if flag else abs(y); return map(neg, z)
Model model_with_control_flow() {
  GraphBuilder g;
  g.input("x", f32({2, 1}));
  g.weight("w", floats({1}, {2}));
  g.node("y", f32({2, 1}), "aten.mul.Tensor", {{"self", "x"}, {"other", "w"}});
  g.input("flag", f32({1}));
  g.node("z", f32({2, 1}), "higher_order.cond",
         {{"", "flag"},
          {"", body_of("relu", "aten.relu.default", f32({2, 1}))},
          {"", body_of("abs", "aten.abs.default", f32({2, 1}))},
          {"", list_of({"y"})}});
  g.node("rows", f32({2, 1}), "higher_order.map_impl",
         {{"", body_of("neg", "aten.neg.default", f32({1}))},
          {"", list_of({"z"})},
          {"", list_of({})}});
  return g.model({"rows"});
}

TEST(Evaluator, ObserversSeeEachNodeOverManySamples) {
  std::map<std::string, std::pair<double, double>> ranges;
  std::vector<std::string> visits;
  const std::vector<Observer> observers = {
      [&](const EvaluatedNode& seen) {
        const ElementSummary summary = summarize_elements(std::get<Tensor>(seen.results[0]));
        auto& range = ranges.try_emplace(seen.node.name, summary.min, summary.max).first->second;
        range = {std::min(range.first, summary.min), std::max(range.second, summary.max)};
      },
      [&](const EvaluatedNode& seen) {
        visits.push_back(seen.node.name + (seen.iteration ? std::to_string(*seen.iteration) : ""));
      }};
  const Model model = model_with_control_flow();
  Evaluator evaluator(Kernels::Plain);
  const auto run = [&](const std::vector<float>& x, float flag) {
    const std::vector<Value> inputs = {floats({2, 1}, x), floats({1}, {flag})};
    return std::get<Tensor>(evaluator.run(model, inputs, observers).at(0)).to_doubles();
  };

  EXPECT_THAT(run({-1, 3}, 1), ElementsAre(0, -6));
  EXPECT_THAT(run({-4, 1}, 0), ElementsAre(-8, -2));
  EXPECT_THAT(visits, ElementsAre("y", "relu", "neg0", "neg1", "y", "abs", "neg0", "neg1"));
  EXPECT_THAT(ranges, ElementsAre(Pair("abs", Pair(2, 8)), Pair("neg", Pair(-8, 0)),
                                  Pair("relu", Pair(0, 6)), Pair("y", Pair(-8, 6))));
}

TEST(Evaluator, ATrialRunsOnlyTheNodesFromItsFirstOn) {
  const Model model = model_with_control_flow();
  const Node& branching = model.exported.graph.nodes[1];
  std::map<std::string, std::vector<std::string>> visits;
  std::map<std::string, std::vector<double>> outputs;
  const auto replacing = [&](const Node& first) {
    const auto change = [&](const EvaluatedNode& seen) {
      visits[first.name].push_back(seen.node.name);
      if (&seen.node == &first) seen.results[0] = floats({2, 1}, {7, -9});
    };
    return Trial{&first, change, [&](std::vector<Value> values) {
                   outputs[first.name] = std::get<Tensor>(values.at(0)).to_doubles();
                 }};
  };
  const std::vector<Trial> trials = {replacing(branching.bodies()[0]->nodes[0]),
                                     replacing(branching.bodies()[1]->nodes[0]),
                                     replacing(model.exported.graph.nodes[0])};
  const std::vector<Value> inputs = {floats({2, 1}, {-1, 3}), floats({1}, {1})};

  const std::vector<Value> unchanged = Evaluator(Kernels::Plain).run(model, inputs, {}, trials);

  EXPECT_THAT(std::get<Tensor>(unchanged.at(0)).to_doubles(), ElementsAre(0, -6));
  EXPECT_THAT(outputs,
              ElementsAre(Pair("abs", ElementsAre(0, -6)), Pair("relu", ElementsAre(-7, 9)),
                          Pair("y", ElementsAre(-7, 0))));
  EXPECT_THAT(visits["relu"], ElementsAre("relu", "neg", "neg"));
}

TEST(Evaluator, RefusesACallThatItCannotMake) {
  Model model = model_with_control_flow();
  const auto error_on = [&](const std::vector<Value>& inputs) {
    return error_from([&] { Evaluator(Kernels::Plain).run(model, inputs); });
  };
  const Tensor x = floats({2, 1}, {1, 2});
  EXPECT_THAT(error_on({x}), HasSubstr("it takes 2 inputs, not 1"));
  EXPECT_THAT(error_on({x, x}), HasSubstr("a condition is not one number"));
  model.weights.clear();
  EXPECT_THAT(error_on({x, x}), HasSubstr("no data for the weight w"));
}

}  // namespace
}  // namespace etlens
