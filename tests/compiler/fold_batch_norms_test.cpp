#include "support/lowered_builder.h"

namespace etlens::compiler {
namespace {

// Multiplies channel 0 by 2 and channel 1 by 3, after taking 1 off, and then adds 10 and 20.
void add_batch_norm(LoweredBuilder& g, const TensorType& type) {
  g.weight("gain", floats({2}, {4, 6}));
  g.weight("offset", floats({2}, {10, 20}));
  g.weight("mean", floats({2}, {1, 1}));
  g.weight("variance", floats({2}, {3, 3}));
  g.call({{"y", type}, {"saved_mean", f32({0})}, {"saved_scale", f32({0})}},
         "_native_batch_norm_legit_no_training.default",
         {"layer", "gain", "offset", "mean", "variance", 0.1, 1.0});
}

LoweredBuilder normed_convolution(const Tensor& weight, bool is_transposed, int groups) {
  LoweredBuilder g;
  g.input("x", f32({1, is_transposed ? weight.sizes[0] : weight.sizes[1], 5}));
  g.weight("w", weight);
  g.weight("b", floats({2}, {2, 3}));
  g.call("layer", f32({1, 2, 5}), "convolution.default",
         {"x", "w", "b", list_of({1}), list_of({0}), list_of({1}), is_transposed, list_of({0}),
          groups});
  add_batch_norm(g, f32({1, 2, 5}));
  return g;
}

std::vector<double> layer_operand(Model& model, size_t index) {
  return constant_in(model, operand(model.exported.graph.nodes.at(0), index)).to_doubles();
}

TEST(FoldBatchNorms, ScalesAConvolution) {
  const LoweredBuilder g = normed_convolution(floats({2, 2, 1}, {1, 2, 3, 4}), false, 1);
  Model model = after_pass(fold_batch_norms, g.model({"y"}));
  ASSERT_EQ(ops_of(model), "convolution");
  EXPECT_THAT(layer_operand(model, 1), ElementsAre(2, 4, 9, 12));
  EXPECT_THAT(layer_operand(model, 2), ElementsAre(12, 26));
}

TEST(FoldBatchNorms, FindsTheChannelsOfATransposedConvolution) {
  Model whole = normed_convolution(floats({2, 2, 1}, {1, 2, 3, 4}), true, 1).model({"y"});
  fold_batch_norms(whole);
  EXPECT_THAT(layer_operand(whole, 1), ElementsAre(2, 6, 6, 12));

  Model grouped = normed_convolution(floats({4, 1, 1}, {1, 2, 3, 4}), true, 2).model({"y"});
  fold_batch_norms(grouped);
  EXPECT_THAT(layer_operand(grouped, 1), ElementsAre(2, 4, 9, 12));
}

TEST(FoldBatchNorms, GivesAProductABias) {
  LoweredBuilder g;
  g.input("x", f32({5, 2}));
  g.weight("w", floats({2, 2}, {1, 2, 3, 4}));
  g.call("layer", f32({5, 2}), "mm.default", {"x", "w"});
  add_batch_norm(g, f32({5, 2}));
  Model model = after_pass(fold_batch_norms, g.model({"y"}));
  ASSERT_EQ(ops_of(model), "addmm");
  EXPECT_THAT(layer_operand(model, 0), ElementsAre(8, 17));
  EXPECT_THAT(layer_operand(model, 2), ElementsAre(2, 6, 6, 12));
}

TEST(FoldBatchNorms, LeavesALayerThatSomethingElseReads) {
  const Model model =
      normed_convolution(floats({2, 2, 1}, {1, 2, 3, 4}), false, 1).model({"y", "layer"});
  EXPECT_EQ(text_of(after_pass(fold_batch_norms, model)), text_of(model));
}

}  // namespace
}  // namespace etlens::compiler
