#include "support/lowered_builder.h"

namespace etlens::compiler {
namespace {

Model addmm_with(const Arg& beta, const Arg& alpha) {
  LoweredBuilder g;
  g.input("b", f32({2}));
  g.input("x", f32({2, 2}));
  g.call("y", f32({2, 2}), "addmm.default", {"b", "x", "x", beta, alpha}).origin.stack_trace =
      "here";
  return after_pass(choose_fast_forms, g.model({"y"}));
}

TEST(ChooseFastForms, SplitsAddmmAndKeepsItsOrigin) {
  const Model model = addmm_with(1, 1);
  EXPECT_EQ(text_of(model),
            "y_mm = aten.mm.default(x, x)\ny = aten.add.Tensor(y_mm, b, 1)\nreturn y\n");
  for (const Node& node : model.exported.graph.nodes) EXPECT_EQ(node.origin.stack_trace, "here");
}

TEST(ChooseFastForms, MindsTheFactorsOfAddmm) {
  EXPECT_THAT(text_of(addmm_with(1, 3)),
              HasSubstr("y_mul = aten.mul.Scalar(y_mm, 3)\ny = aten.add.Tensor(y_mul, b, 1)"));
  EXPECT_EQ(ops_of(addmm_with(2, 1)), "addmm");
  EXPECT_EQ(ops_of(addmm_with(0, 1)), "addmm");
}

TEST(ChooseFastForms, SquaresByMultiplying) {
  LoweredBuilder g;
  g.input("x", f32({2}));
  g.call("y", f32({2}), "pow.Tensor_Scalar", {"x", 2});
  EXPECT_EQ(text_of(after_pass(choose_fast_forms, g.model({"y"}))),
            "y = aten.mul.Tensor(x, x)\nreturn y\n");
}

TEST(ChooseFastForms, StoresATiedWeightOnce) {
  LoweredBuilder g;
  g.weight("w", Tensor::zeros(DType::Float32, {4096, 256}), PortRole::Kind::Parameter);
  g.input("ids", i64({3}));
  g.call("x", f32({3, 256}), "embedding.default", {"w", "ids", -1, false, false});
  g.call("t", f32({256, 4096}), "permute_copy.default", {"w", list_of({1, 0})});
  g.call("y", f32({3, 4096}), "mm.default", {"x", "t"});
  const Model folded = after_pass(fold_constants, g.model({"y"}));
  EXPECT_THAT(text_of(after_pass(choose_fast_forms, folded)),
              HasSubstr("y = aten.linear.default(x, w, None)"));
}

}  // namespace
}  // namespace etlens::compiler
