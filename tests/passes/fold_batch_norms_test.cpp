#include "support/ir_builder.h"

namespace etlens::ir {
namespace {

// Multiplies channel 0 by 2 and channel 1 by 3, after taking 1 off, and then adds 10 and 20.
Term normed(IrBuilder& b, const Term& layer, float variance = 3) {
  return b
      .call("y", "_native_batch_norm_legit_no_training",
            {layer, b.weight("gain", floats({2}, {4, 6})),
             b.weight("offset", floats({2}, {10, 20})), b.weight("mean", floats({2}, {1, 1})),
             b.weight("variance", floats({2}, {variance, variance})), 0.1, 1.0})
      .items()[0];
}

Term convolution(IrBuilder& b, const Tensor& weight, bool is_transposed, int groups) {
  const Term x = b.input("x", {1, is_transposed ? weight.sizes[0] : weight.sizes[1], 5});
  return b.call("layer", "convolution",
                {x, b.weight("w", weight), b.weight("b", floats({2}, {2, 3})), ints({1}), ints({0}),
                 ints({1}), is_transposed, ints({0}), groups});
}

const Tensor kFilter = floats({2, 2, 1}, {1, 2, 3, 4});

TEST(FoldBatchNorms, ScalesAConvolution) {
  IrBuilder b;
  b.returns({normed(b, convolution(b, kFilter, false, 1))});
  ASSERT_EQ(b.ops_after(fold_batch_norms), "convolution");
  EXPECT_THAT(b.numbers(b.first_op().arguments[1]), ElementsAre(2, 4, 9, 12));
  EXPECT_THAT(b.numbers(b.first_op().arguments[2]), ElementsAre(12, 26));
}

TEST(FoldBatchNorms, FindsTheChannelsOfATransposedConvolution) {
  const auto folded_weight = [](const Tensor& weight, int groups) {
    IrBuilder b;
    b.returns({normed(b, convolution(b, weight, true, groups))});
    b.after(fold_batch_norms);
    return b.numbers(b.first_op().arguments[1]);
  };
  EXPECT_THAT(folded_weight(kFilter, 1), ElementsAre(2, 6, 6, 12));
  EXPECT_THAT(folded_weight(floats({4, 1, 1}, {1, 2, 3, 4}), 2), ElementsAre(2, 4, 9, 12));
}

TEST(FoldBatchNorms, GivesAProductABias) {
  IrBuilder b;
  const Term w = b.weight("w", floats({2, 2}, {1, 2, 3, 4}));
  b.returns({normed(b, b.call("layer", "mm", {b.input("x", {5, 2}), w}))});
  ASSERT_EQ(b.ops_after(fold_batch_norms), "addmm");
  EXPECT_THAT(b.numbers(b.first_op().arguments[0]), ElementsAre(8, 17));
  EXPECT_THAT(b.numbers(b.first_op().arguments[2]), ElementsAre(2, 6, 6, 12));
}

TEST(FoldBatchNorms, LeavesALayerThatSomethingElseReads) {
  IrBuilder b;
  const Term layer = convolution(b, kFilter, false, 1);
  b.returns({normed(b, layer), layer});
  EXPECT_THAT(b.ops_after(fold_batch_norms), HasSubstr("batch_norm"));
}

TEST(FoldBatchNorms, LeavesANormThatDividesByZero) {
  IrBuilder b;
  b.returns({normed(b, convolution(b, kFilter, false, 1), /*variance=*/-1)});
  EXPECT_THAT(b.ops_after(fold_batch_norms), HasSubstr("batch_norm"));
}

}  // namespace
}  // namespace etlens::ir
