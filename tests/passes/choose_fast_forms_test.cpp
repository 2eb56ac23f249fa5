#include <etlens/targets/portable/portable.h>

#include "support/ir_builder.h"

namespace etlens::ir {
namespace {

void add_addmm(IrBuilder& b, int beta, int alpha) {
  const Term x = b.input("x", {2, 2});
  b.returns({b.call("y", "addmm", {b.input("b", {2}), x, x, beta, alpha})});
}

TEST(ChooseFastForms, SplitsAddmmAndKeepsItsOrigin) {
  IrBuilder b;
  add_addmm(b, 1, 1);
  const auto origin = b.first_op().origin = std::make_shared<Origin>();
  EXPECT_EQ(b.after(choose_fast_forms),
            "y_mm: f32[2, 2] = aten::mm.out(x, x)\n"
            "y: f32[2, 2] = aten::add.out(y_mm, b, 1)\nyield(y)\n");
  EXPECT_EQ(b.first_op().origin, origin);
}

TEST(ChooseFastForms, MindsTheFactorsOfAddmm) {
  const auto ops_with = [](int beta, int alpha) {
    IrBuilder b;
    add_addmm(b, beta, alpha);
    return b.ops_after(choose_fast_forms);
  };
  EXPECT_EQ(ops_with(1, 3), "mm mul add");
  EXPECT_EQ(ops_with(2, 1), "addmm");
  EXPECT_EQ(ops_with(0, 1), "addmm");
}

TEST(ChooseFastForms, SquaresByMultiplying) {
  IrBuilder b;
  b.returns({b.call("y", "pow.Tensor_Scalar", {b.input("x", {2}), 2})});
  EXPECT_EQ(b.after(choose_fast_forms), "y: f32[2] = aten::mul.out(x, x)\nyield(y)\n");
}

TEST(ChooseFastForms, StoresATiedWeightOnce) {
  IrBuilder b;
  const Term w = b.weight("w", Tensor::zeros(DType::Float32, {4096, 256}));
  const Term x = b.call("x", "embedding", {w, b.input("ids", {3}, DType::Int64)});
  b.returns({b.call("y", "mm", {x, b.call("t", "permute_copy", {w, ints({1, 0})})})});
  EXPECT_THAT(b.after(fold_small_constants, choose_fast_forms),
              HasSubstr("y: f32[3, 4096] = aten::linear.out(x, w, None)"));
}

}  // namespace
}  // namespace etlens::ir
