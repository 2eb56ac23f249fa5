#include "support/ir_builder.h"

namespace etlens::ir {
namespace {

auto for_release(Release release) {
  return [release](Function& function) { spell_for_release(function, release); };
}

TEST(SpellForRelease, AGuardBecomesADivisionThatIsNotDeadCode) {
  IrBuilder b;
  const Term x = b.input("x", {IrBuilder::symbol("n", 9)});
  const Term holds = b.call("holds", "executorch_prim.ge.Scalar", {x.size(0), 3});
  b.call("guard", "executorch_prim.sym_ite.Scalar", {holds, 0, "n must be at least 3"});
  b.returns({x});
  EXPECT_EQ(b.ops_after(for_release({1, 4})), "sym_size ge sym_ite");
  EXPECT_EQ(b.ops_after(for_release({1, 3})), "sym_size ge scalar_tensor floor_divide");
  EXPECT_EQ(b.ops_after(remove_dead_code), "sym_size ge scalar_tensor floor_divide");
}

TEST(SpellForRelease, OnlyAnEvenAdaptivePoolHasAnOlderForm) {
  const auto ops_for_height = [](int64_t height) {
    IrBuilder b;
    b.returns(
        {b.call("y", "_adaptive_avg_pool2d", {b.input("x", {1, 1, height, 4}), ints({2, 2})})});
    return b.ops_after(for_release({1, 2}));
  };
  EXPECT_EQ(ops_for_height(6), "avg_pool2d");
  EXPECT_THAT(error_from([&] { ops_for_height(5); }),
              HasSubstr("ExecuTorch 1.2 has no kernel for aten::_adaptive_avg_pool2d.out"));
}

}  // namespace
}  // namespace etlens::ir
