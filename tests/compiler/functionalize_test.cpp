#include <etlens/compiler/functionalize/functionalize.h>

#include "support/graph_builder.h"
#include "support/testing.h"

namespace etlens::compiler {
namespace {

using ::testing::Not;

std::string functional_text(Model model) {
  functionalize(model);
  return text_of(model);
}

TEST(Functionalize, ReturnsChangedStateAndInputsFirst) {
  GraphBuilder g;
  g.input("b", f32({2}), {PortRole::Kind::Buffer, "layer.count"});
  g.input("x", f32({2}));
  g.node("b1", f32({2}), "aten.add_.Tensor", {{"self", "b"}, {"other", "x"}});
  g.node("x1", f32({2}), "aten.pow_.Scalar", {{"self", "x"}, {"exponent", 2}});
  g.node("y", f32({2}), "aten.mul.Tensor", {{"self", "b"}, {"other", "x"}});
  Model model = g.model({"y"});
  functionalize(model);
  const std::string expected =
      "b1 = aten.add.Tensor(b, x)\n"
      "x1 = aten.pow.Tensor_Scalar(x, 2)\n"
      "y = aten.mul.Tensor(b1, x1)\n"
      "return b1, x1, y\n";
  EXPECT_EQ(text_of(model), expected);
  const std::vector<PortRole>& roles = model.exported.output_roles;
  ASSERT_EQ(roles.size(), 3);
  EXPECT_EQ(roles[0].kind, PortRole::Kind::BufferMutation);
  EXPECT_EQ(roles[0].target, "layer.count");
  EXPECT_EQ(roles[1].kind, PortRole::Kind::InputMutation);
  EXPECT_EQ(roles[1].target, "x");
  EXPECT_EQ(functional_text(model), expected);
}

TEST(Functionalize, KeepsTheDtypeOfWhatItOverwrites) {
  GraphBuilder g;
  g.input("x", f32({2}));
  g.node("y", f32({2}), "aten.lt_.Scalar", {{"self", "x"}, {"other", 1}});
  EXPECT_EQ(functional_text(g.model({"y"})),
            "y = aten.lt.Scalar(x, 1)\nto = aten.to.dtype(y, f32)\nreturn to, to\n");
}

TEST(Functionalize, CarriesAWriteToTheBaseAndItsOtherViews) {
  GraphBuilder g;
  g.input("x", f32({2, 3}));
  g.node("flat", f32({6}), "aten.view.default", {{"self", "x"}, {"size", list_of({6})}});
  g.node("xt", f32({3, 2}), "aten.t.default", {{"self", "x"}});
  g.node("row", f32({2}), "aten.select.int", {{"self", "xt"}, {"dim", 0}, {"index", 1}});
  g.node("z", f32({2}), "aten.relu_.default", {{"self", "row"}});
  EXPECT_THAT(functional_text(g.model({"flat"})),
              HasSubstr("z = aten.relu.default(row)\n"
                        "select_scatter = aten.select_scatter.default(xt, z, 0, 1)\n"
                        "t = aten.t.default(select_scatter)\n"
                        "view = aten.view.default(t, [6])\n"
                        "return t, view\n"));
}

TEST(Functionalize, KnowsThatReshapingATransposeCopies) {
  TensorType transposed = f32({3, 2});
  transposed.strides = {{1}, {3}};
  GraphBuilder g;
  g.input("x", transposed);
  g.node("flat", f32({6}), "aten.reshape.default", {{"self", "x"}, {"shape", list_of({6})}});
  g.node("z", f32({6}), "aten.relu_.default", {{"self", "flat"}});
  EXPECT_THAT(functional_text(g.model({"x"})), HasSubstr("return x\n"));
}

TEST(Functionalize, WritesToOnePieceOfASplit) {
  GraphBuilder g;
  g.input("x", f32({5}));
  g.node({{"a", f32({3})}, {"b", f32({2})}}, "aten.chunk.default", {{"self", "x"}, {"chunks", 2}});
  g.node("z", f32({2}), "aten.neg_.default", {{"self", "b"}});
  EXPECT_THAT(functional_text(g.model({})), HasSubstr("aten.slice_scatter.default(x, z, 0, 3, 5)"));
}

TEST(Functionalize, RefusesAnOverlappingViewOnlyIfItsBaseIsRead) {
  GraphBuilder g;
  g.input("x", f32({4}));
  g.node("y", f32({4}), "aten.sin.default", {{"self", "x"}});
  g.node("windows", f32({3, 2}), "aten.unfold.default",
         {{"self", "y"}, {"dimension", 0}, {"size", 2}, {"step", 1}});
  g.node("z", f32({3, 2}), "aten.zero_.default", {{"self", "windows"}});
  EXPECT_THAT(functional_text(g.model({"z"})), Not(HasSubstr("zero_.")));
  EXPECT_THAT(error_from([&] { functional_text(g.model({"y"})); }),
              HasSubstr("writes through the view from aten.unfold.default"));
}

TEST(Functionalize, ReturnsAChangedOperandFromBothBranchesButRefusesItInALoop) {
  GraphBuilder body;
  body.input("a", f32({2}));
  const Arg idle = body.body({});
  body.node("b", f32({2}), "aten.neg_.default", {{"self", "a"}});
  GraphBuilder g;
  g.input("x", f32({2}));
  GraphBuilder loop = g;
  g.node({}, "higher_order.cond",
         {{"", true}, {"", body.body({})}, {"", idle}, {"", list_of({"x"})}});
  EXPECT_EQ(functional_text(g.model({})),
            "x_1 = higher_order.cond(true, {a: b = aten.neg.default(a); return b; }, "
            "{a: return a; }, [x])\nreturn x_1\n");
  loop.node({}, "higher_order.map_impl", {{"", body.body({})}, {"", list_of({"x"})}});
  EXPECT_THAT(error_from([&] { functional_text(loop.model({})); }),
              HasSubstr("changes its input 'a' in place"));
}

TEST(Functionalize, NamesACustomOperatorThatMutates) {
  GraphBuilder g;
  g.node({}, "higher_order.auto_functionalized_v2", {{"", std::string("mine.bump.default")}});
  EXPECT_THAT(error_from([&] { functional_text(g.model({})); }), HasSubstr("mine.bump.default"));
}

TEST(Functionalize, GrowsLinearlyOnALongChainOfWrittenViews) {
  constexpr int kLinks = 5000;
  GraphBuilder g;
  g.input("x0", f32({2, 2}));
  for (int i = 1; i <= kLinks; ++i) {
    g.node(format("v{}", i), f32({2, 2}), "aten.t.default",
           {{"self", ValueName{format("x{}", i - 1)}}});
    g.node(format("x{}", i), f32({2, 2}), "aten.neg_.default",
           {{"self", ValueName{format("v{}", i)}}});
  }
  Model model = g.model({});
  functionalize(model);
  EXPECT_EQ(model.exported.graph.nodes.size(), 3 * kLinks);
}

}  // namespace
}  // namespace etlens::compiler
