#include <etlens/ops/elements.h>

#include "support/ir_builder.h"

namespace etlens::ir {
namespace {

using Numbers = std::vector<double>;

Term constant_of(IrBuilder& b, const Dims& sizes, const Numbers& numbers) {
  const Tensor tensor = Tensor::zeros(DType::Float32, sizes);
  for (int64_t i = 0; i < tensor.numel(); ++i) store(tensor, i, numbers[i]);
  return b.weight("w", tensor);
}

Term linear_of(IrBuilder& b, const Term& x) {
  return b.call("y", "linear", {x, constant_of(b, {2, 2}, {1, 2, 3, 4})});
}

TEST(FoldScales, TheLayerBeforeTakesAFactorAndAnAddend) {
  IrBuilder b;
  const Term y = linear_of(b, b.input("x", {3, 2}));
  b.returns({y / constant_of(b, {2}, {0.5, 2}) - constant_of(b, {}, {7})});
  EXPECT_EQ(b.ops_after(fold_scales), "linear");
  EXPECT_EQ(b.numbers(b.first_op().arguments[1]), (Numbers{2, 4, 1.5, 2}));
  EXPECT_EQ(b.numbers(b.first_op().arguments[2]), (Numbers{-7, -7}));
}

TEST(FoldScales, TheLayersAfterTakeThoseOfANorm) {
  IrBuilder b;
  const Term x =
      b.input("x", {3, 2}) * constant_of(b, {2}, {10, 100}) + constant_of(b, {2}, {1, -1});
  b.returns({linear_of(b, x), linear_of(b, x)});
  EXPECT_EQ(b.ops_after(fold_scales), "linear linear");
  EXPECT_EQ(b.numbers(b.first_op().arguments[1]), (Numbers{10, 200, 30, 400}));
  EXPECT_EQ(b.numbers(b.first_op().arguments[2]), (Numbers{-1, -1}));
}

TEST(FoldScales, ALoneFactorPassesThroughViewsAndAProduct) {
  IrBuilder b;
  const Term queries = linear_of(b, b.input("x", {2, 2})).transpose(0, 1);
  b.returns({b.call("scores", "mm", {queries, b.input("keys", {2, 5})}) * constant_of(b, {}, {2})});
  EXPECT_EQ(b.ops_after(fold_scales), "linear permute_copy mm");
  EXPECT_EQ(b.numbers(b.first_op().arguments[1]), (Numbers{2, 4, 6, 8}));
}

TEST(FoldScales, AFactorForEachRowOrAnInfiniteOneStays) {
  for (const auto& [sizes, numbers] :
       {std::pair(Dims{2, 1}, Numbers{2, 3}), {Dims{2}, Numbers{2, INFINITY}}}) {
    IrBuilder b;
    b.returns({linear_of(b, b.input("x", {2, 2})) * constant_of(b, sizes, numbers)});
    EXPECT_EQ(b.ops_after(fold_scales), "linear mul");
  }
}

TEST(FoldScales, AWeightThatOthersMayReadStaysAsItIs) {
  IrBuilder b;
  b.function.shares_weights = true;
  b.returns({linear_of(b, b.input("x", {3, 2})) * constant_of(b, {}, {2})});
  EXPECT_EQ(b.ops_after(fold_scales), "linear mul");
}

}  // namespace
}  // namespace etlens::ir
