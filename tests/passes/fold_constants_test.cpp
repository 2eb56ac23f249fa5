#include <etlens/compiler/to_graph.h>

#include "support/ir_builder.h"

namespace etlens::ir {
namespace {

const Tensor kMatrix = floats({2, 3}, {1, 2, 3, 4, 5, 6});

std::vector<std::string> targets_of(const Function& function) {
  std::vector<std::string> targets;
  for (const auto& port : compiler::input_ports(function)) targets.push_back(port.role.target);
  return targets;
}

TEST(FoldConstants, KeepsATransposedWeightAsAViewOfIt) {
  IrBuilder b;
  const Term t = b.call("t", "permute_copy", {b.weight("w", kMatrix), ints({1, 0})});
  const Term v = b.call("v", "view_copy", {t, ints({1, 3, 2})});
  b.returns({v});
  EXPECT_EQ(b.after(fold_small_constants), "yield(v)\n");
  EXPECT_EQ(b.info(v).stored().data, kMatrix.data);
  EXPECT_THAT(b.numbers(v.argument()), ElementsAre(1, 4, 2, 5, 3, 6));
  EXPECT_FALSE(b.info(t).constant) << "the intermediate is not kept";
}

TEST(FoldConstants, NamesEachResultAfterItsWeight) {
  IrBuilder b;
  const Term w = b.weight("w", kMatrix, PortRole::Kind::Parameter);
  const Term t = b.call("t", "permute_copy", {w, ints({1, 0})});
  const Term ones = b.call("ones", "full", {ints({2}), 1}, {DType::Float32});
  b.returns({w, t, b.call("v", "view_copy", {t, ints({6})}), ones});
  b.after(fold_small_constants);
  EXPECT_THAT(targets_of(b.function),
              ElementsAre("w", "w_folded", "ones_constant_2", "w_folded_3"));
}

TEST(FoldConstants, ComputesInsideRegions) {
  IrBuilder b;
  const Term w = b.weight("w", floats({2}, {1, 2}));
  b.returns(b.cond(
      b.input("p", {}, DType::Bool),
      [&] {
        return Terms{b.call("a", "add.Tensor", {w, w, 2})};
      },
      [&] { return Terms{w}; }));
  EXPECT_EQ(b.ops_after(fold_small_constants), "");
  EXPECT_THAT(b.numbers(b.first_op().regions[0].outputs()[0]), ElementsAre(3, 6));
}

TEST(FoldConstants, LeavesLargeResultsOnlyWhereAFileWouldHoldThem) {
  IrBuilder b;
  const Term w = b.weight("w", floats({1}, {1}));
  b.returns({b.call("noise", "rand", {ints({2})}, {DType::Float32}),
             b.call("wide", "expand_copy", {w, ints({1 << 20})})});
  EXPECT_EQ(b.ops_after(fold_small_constants), "rand expand_copy");
  EXPECT_EQ(b.ops_after(fold_constants), "rand");
}

TEST(FoldConstants, KeepsANarrowWeightNarrowInAFile) {
  IrBuilder b;
  const Term w = b.weight("w", Tensor::zeros(DType::Float16, {1000}));
  b.returns({b.call("y", "neg", {b.call("wide", "_to_copy", {w}, {DType::Float32})})});
  EXPECT_EQ(b.ops_after(fold_small_constants), "_to_copy neg");
}

TEST(FoldConstants, QuantizesAWeightButNeverDequantizesIt) {
  IrBuilder b;
  const Term q = b.call("q", "quantized_decomposed.quantize_per_tensor.default",
                        {b.weight("w", floats({2}, {1, -2})), 0.5, 0, -128, 127, DType::Int8});
  b.returns({b.call("d", "quantized_decomposed.dequantize_per_tensor.default",
                    {q, 0.5, 0, -128, 127, DType::Int8})});
  ASSERT_EQ(b.ops_after(fold_small_constants), "dequantize_per_tensor");
  EXPECT_THAT(b.numbers(q.argument()), ElementsAre(2, -4));
}

TEST(FoldConstants, LeavesAFailureToRunTime) {
  IrBuilder b;
  const Term index = b.call("index", "full", {ints({1}), 7}, {DType::Int64});
  b.returns({b.call("y", "index_select", {b.weight("w", floats({2}, {1, 2})), 0, index})});
  EXPECT_EQ(b.ops_after(fold_small_constants), "index_select");
}

}  // namespace
}  // namespace etlens::ir
