#include <etlens/compiler/to_graph.h>

#include "support/ir_builder.h"

namespace etlens::ir {
namespace {

TEST(RemoveDeadCode, DropsCallsAndWeightsButNeitherInputsNorState) {
  const StateBuffer buffer{"state", floats({2}, {0, 0}), {0}};
  IrBuilder b;
  b.call("b", "neg", {b.call("a", "neg", {b.weight("w", floats({2}, {1, 2}))})});
  ValueInfo& state = b.info(b.input("state", {2}));
  state.state = &buffer;
  state.role = {PortRole::Kind::Buffer, "state"};
  b.input("unread", {2});
  b.returns({b.input("x", {2})});
  EXPECT_EQ(b.after(remove_dead_code), "yield(x)\n");

  const Model model = compiler::to_graph(b.function, {});
  EXPECT_THAT(value_names(model.exported.graph.inputs), ElementsAre("state", "unread", "x"));
  EXPECT_THAT(model.weights, ElementsAre(testing::Key("state")));
}

TEST(RemoveDeadCode, KeepsAGuardAndWhatItReads) {
  IrBuilder b;
  const Term x = b.input("x", {IrBuilder::symbol("n", 9)});
  const Term holds = b.call("holds", "executorch_prim.ge.Scalar", {x.size(0), 3});
  b.call("guard", "executorch_prim.sym_ite.Scalar", {holds, 0, "n must be at least 3"});
  b.returns({x});
  EXPECT_EQ(b.ops_after(remove_dead_code), "sym_size ge sym_ite");
}

TEST(RemoveDeadCode, DropsTheResultsOfACondThatNothingReads) {
  IrBuilder b;
  const Term x = b.input("x", {2});
  const Term kept = b.call("kept", "neg", {x});
  const Term lost = b.call("lost", "abs", {x});
  const Terms chosen = b.cond(
      b.input("p", {}, DType::Bool),
      [&] {
        return Terms{b.call("a", "sin", {lost}), kept};
      },
      [&] {
        return Terms{x, x};
      });
  b.returns({chosen[1]});
  EXPECT_EQ(b.ops_after(remove_dead_code), "neg");
  EXPECT_THAT(b.after(), HasSubstr("cond(p)\nregion()\n  yield(kept)\nregion()\n  yield(x)\n"));
}

}  // namespace
}  // namespace etlens::ir
