#include "support/lowered_builder.h"

namespace etlens::compiler {
namespace {

TEST(FoldConstants, KeepsATransposedWeightAsAViewOfIt) {
  const Tensor weight = floats({2, 3}, {1, 2, 3, 4, 5, 6});
  LoweredBuilder g;
  g.weight("w", weight, PortRole::Kind::Parameter);
  g.call("t", f32({3, 2}), "permute_copy.default", {"w", list_of({1, 0})});
  g.call("v", f32({1, 3, 2}), "view_copy.default", {"t", list_of({1, 3, 2})});
  Model model = after_pass(fold_constants, g.model({"v"}));

  const Tensor folded = constant_in(model, model.exported.graph.outputs[0]);
  EXPECT_EQ(folded.data, weight.data);
  EXPECT_THAT(folded.to_doubles(), ElementsAre(1, 4, 2, 5, 3, 6));
  EXPECT_EQ(model.weights.size(), 2) << "the intermediate is not kept";
}

TEST(FoldConstants, NamesEachResultAfterItsWeight) {
  LoweredBuilder g;
  g.weight("w", floats({2, 3}, {1, 2, 3, 4, 5, 6}), PortRole::Kind::Parameter);
  g.call("t", f32({3, 2}), "permute_copy.default", {"w", list_of({1, 0})});
  g.call("v", f32({6}), "view_copy.default", {"t", list_of({6})});
  const Model model = after_pass(fold_constants, g.model({"t", "v"}));

  std::vector<std::string> targets;
  for (const PortRole& role : model.exported.input_roles) targets.push_back(role.target);
  EXPECT_THAT(targets, ElementsAre("w", "w_folded", "w_folded_3"));
  EXPECT_EQ(type_string(model.weights.at("w_folded_3")), "f32[6]");
}

TEST(FoldConstants, PassesOnOnlyTheNamesThatTheUserGave) {
  const auto folded_name = [](const std::string& weight, PortRole::Kind kind) {
    LoweredBuilder g;
    g.weight(weight, floats({2, 3}, {1, 2, 3, 4, 5, 6}), kind);
    g.call("t", f32({3, 2}), "permute_copy.default", {weight.c_str(), list_of({1, 0})});
    return after_pass(fold_constants, g.model({"t"})).exported.input_roles.back().target;
  };
  EXPECT_EQ(folded_name("table", PortRole::Kind::Constant), "table_folded");
  EXPECT_EQ(folded_name("lifted_tensor_0", PortRole::Kind::Constant), "t_constant_1");
  EXPECT_EQ(folded_name("_frozen_param0", PortRole::Kind::Buffer), "t_constant_1");
}

TEST(FoldConstants, ComputesInsideBodies) {
  LoweredBuilder g;
  g.input("p", typed(DType::Bool, {}));
  g.weight("w", floats({2}, {1, 2}));
  g.call("a", f32({2}), "add.Tensor", {"w", "w", 2});
  const Arg if_true = g.take_body(1, {"a"});
  g.cond({{"y", f32({2})}}, "p", if_true, g.take_body(0, {"w"}));
  Model model = after_pass(fold_constants, g.model({"y"}));

  const Graph& body = *model.exported.graph.nodes.at(0).bodies()[0];
  EXPECT_TRUE(body.nodes.empty());
  EXPECT_THAT(constant_in(model, body.outputs[0]).to_doubles(), ElementsAre(3, 6));
}

TEST(FoldConstants, LeavesStateRandomNumbersAndLargeResults) {
  LoweredBuilder g;
  g.weight("state", floats({1}, {1}), PortRole::Kind::Buffer);
  g.weight("w", floats({1}, {1}));
  g.call("next", f32({1}), "neg.default", {"state"});
  g.call("noise", f32({2}), "rand.default", {list_of({2})});
  g.call("wide", f32({1 << 20}), "expand_copy.default", {"w", list_of({1 << 20}), false});
  Model model = g.model({"next", "noise", "wide"});
  model.exported.output_roles[0] = {PortRole::Kind::BufferMutation, "state"};
  EXPECT_EQ(text_of(after_pass(fold_constants, model)), text_of(model));
}

TEST(FoldConstants, QuantizesAWeightButNeverDequantizesIt) {
  LoweredBuilder g;
  g.weight("w", floats({2}, {1, -2}));
  g.call("q", typed(DType::Int8, {2}), "quantized_decomposed.quantize_per_tensor.default",
         {"w", 0.5, 0, -128, 127, DType::Int8});
  g.call("d", f32({2}), "quantized_decomposed.dequantize_per_tensor.default",
         {"q", 0.5, 0, -128, 127, DType::Int8, Arg()});
  Model model = after_pass(fold_constants, g.model({"d"}));

  ASSERT_EQ(ops_of(model), "dequantize_per_tensor");
  EXPECT_THAT(constant_in(model, operand(model.exported.graph.nodes[0], 0)).to_doubles(),
              ElementsAre(2, -4));
}

TEST(FoldConstants, LeavesAFailureToRunTime) {
  LoweredBuilder g;
  g.weight("w", floats({2}, {1, 2}));
  g.call("index", i64({1}), "full.default", {list_of({1}), 7});
  g.call("y", f32({1}), "index_select.default", {"w", 0, "index"});
  EXPECT_EQ(ops_of(after_pass(fold_constants, g.model({"y"}))), "index_select");
}

}  // namespace
}  // namespace etlens::compiler
