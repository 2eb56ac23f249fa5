#include "support/lowered_builder.h"

namespace etlens::compiler {
namespace {

void widen(LoweredBuilder& g, const std::string& name) {
  g.call(name, f32({100}), "expand_copy.default", {"x", list_of({100}), false});
}

void narrow(LoweredBuilder& g, const std::string& name, const Arg& source) {
  g.call(name, f32({}), "max.default", {source});
}

std::string order_of(const Graph& graph) {
  return join(graph.nodes, " ", [](const Node& node) { return node.name; });
}

TEST(Schedule, FinishesWithOneLargeValueBeforeMakingTheNext) {
  LoweredBuilder g;
  g.input("x", f32({1}));
  widen(g, "a");
  widen(g, "b");
  g.call("view", f32({10, 10}), "view_copy.default", {"a", list_of({10, 10})});
  narrow(g, "c", "view");
  narrow(g, "d", "b");
  EXPECT_EQ(order_of(after_pass(schedule, g.model({"c", "d"})).exported.graph), "a view c b d");
}

TEST(Schedule, KeepsAnOrderThatIsAsGood) {
  LoweredBuilder g;
  g.input("x", f32({1}));
  widen(g, "a");
  widen(g, "b");
  narrow(g, "c", "a");
  widen(g, "d");
  g.call("e", f32({100}), "add.Tensor", {"b", "d", 1});
  EXPECT_EQ(order_of(after_pass(schedule, g.model({"e", "c"})).exported.graph), "a b c d e");
}

TEST(Schedule, OrdersBodiesAndRunsThemAfterWhatTheyRead) {
  LoweredBuilder g;
  g.input("p", typed(DType::Bool, {}));
  g.input("x", f32({1}));
  narrow(g, "outer", "x");
  widen(g, "a");
  widen(g, "b");
  narrow(g, "c", "a");
  narrow(g, "d", "b");
  const Arg if_true = g.take_body(4, {"c", "d"});
  g.cond({{"y", f32({})}, {"z", f32({})}}, "p", if_true, g.take_body(0, {"outer", "outer"}));
  const Graph graph = after_pass(schedule, g.model({"y", "z"})).exported.graph;
  ASSERT_EQ(order_of(graph), "outer y");
  EXPECT_EQ(order_of(*graph.nodes[1].bodies()[0]), "a c b d");
}

TEST(Schedule, DrawsRandomNumbersInTheSameOrder) {
  LoweredBuilder g;
  g.call("a", f32({100}), "rand.default", {list_of({100})});
  g.call("b", f32({1000}), "rand.default", {list_of({1000})});
  narrow(g, "c", "b");
  g.call("d", f32({100}), "add.Tensor", {"c", "a", 1});
  EXPECT_EQ(order_of(after_pass(schedule, g.model({"d"})).exported.graph), "a b c d");
}

}  // namespace
}  // namespace etlens::compiler
