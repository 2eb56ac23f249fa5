#include "support/lowered_builder.h"

namespace etlens::compiler {
namespace {

TEST(RemoveDeadCode, DropsNodesAndWeightsButNeitherInputsNorState) {
  LoweredBuilder g;
  g.weight("w", floats({2}, {1, 2}));
  g.weight("state", floats({2}, {0, 0}), PortRole::Kind::Buffer);
  g.input("unread", f32({2}));
  g.input("x", f32({2}));
  g.call("a", f32({2}), "neg.default", {"w"});
  g.call("b", f32({2}), "neg.default", {"a"});
  Model model = g.model({"x"});
  model.exported.output_roles[0] = {PortRole::Kind::BufferMutation, "state"};
  remove_dead_code(model);

  EXPECT_EQ(text_of(model), "return x\n");
  EXPECT_THAT(value_names(model.exported.graph.inputs), ElementsAre("state", "unread", "x"));
  EXPECT_EQ(model.exported.input_roles.size(), 3);
  EXPECT_THAT(model.weights, ElementsAre(testing::Key("state")));
}

TEST(RemoveDeadCode, DropsTheResultsOfACondThatNothingReads) {
  LoweredBuilder g;
  g.input("p", typed(DType::Bool, {}));
  g.input("x", f32({2}));
  g.call("kept", f32({2}), "neg.default", {"x"});
  g.call("lost", f32({2}), "abs.default", {"x"});
  g.call("a", f32({2}), "neg.default", {"lost"});
  const Arg if_true = g.take_body(1, {"a", "kept"});
  g.cond({{"y", f32({2})}, {"z", f32({2})}}, "p", if_true, g.take_body(0, {"x", "x"}));
  EXPECT_EQ(text_of(after_pass(remove_dead_code, g.model({"z"}))),
            "kept = aten.neg.default(x)\n"
            "z = higher_order.cond(p, {: return kept; }, {: return x; }, [])\nreturn z\n");
}

}  // namespace
}  // namespace etlens::compiler
