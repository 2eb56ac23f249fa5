#include <etlens/compiler/functionalize/functionalize.h>

#include "support/graph_builder.h"
#include "support/testing.h"

namespace etlens::compiler {
namespace {

GraphBuilder::Inputs autocast_arguments(bool enabled, const Arg& body, const Arg& operand) {
  return {{"", std::string("cpu")},
          {"", DType::BFloat16},
          {"", enabled},
          {"", false},
          {"", body},
          {"", operand}};
}

TEST(InlineWrappers, RenamesWhatNestedBodiesShare) {
  GraphBuilder inner;
  inner.input("x", f32({2}));
  inner.node("y", f32({2}), "aten.cos.default", {{"self", "x"}});
  GraphBuilder outer;
  outer.input("x", f32({2}));
  outer.node("y", f32({2}), "aten.sin.default", {{"self", "x"}});
  outer.node("z", f32({2}), "higher_order.wrap_with_autocast",
             autocast_arguments(false, inner.body({"y"}), "y"));
  GraphBuilder g;
  g.input("y", f32({2}));
  g.node({{"a", f32({2})}, {"b", f32({2})}}, "higher_order.wrap_with_set_grad_enabled",
         {{"", false}, {"", outer.body({"z", "x"})}, {"", "y"}});
  Model model = g.model({"a", "b"});
  inline_wrappers(model);
  EXPECT_EQ(text_of(model),
            "y_1 = aten.sin.default(y)\n"
            "y_2 = aten.cos.default(y_1)\n"
            "return y_2, y\n");
  EXPECT_NE(model.exported.graph.type_of("y_2"), nullptr);
}

TEST(InlineWrappers, SpellsOutTheCastsOfAutocast) {
  const TensorType narrow = typed(DType::BFloat16, {2, 2});
  GraphBuilder body;
  body.input("x", f32({2, 2}));
  body.node("sin", f32({2, 2}), "aten.sin.default", {{"self", "x"}});
  body.node("mm", narrow, "aten.mm.default", {{"self", "sin"}, {"mat2", "x"}});
  body.node("prod", f32({}), "aten.prod.default", {{"self", "mm"}});
  GraphBuilder g;
  g.input("x", f32({2, 2}));
  g.node("y", f32({}), "higher_order.wrap_with_autocast",
         autocast_arguments(true, body.body({"prod"}), "x"));
  Model model = g.model({"y"});
  inline_wrappers(model);
  EXPECT_EQ(text_of(model),
            "sin = aten.sin.default(x)\n"
            "to = aten.to.dtype(sin, bf16)\n"
            "to_1 = aten.to.dtype(x, bf16)\n"
            "mm = aten.mm.default(to, to_1)\n"
            "to_2 = aten.to.dtype(mm, f32)\n"
            "prod = aten.prod.default(to_2)\n"
            "return prod\n");
}

}  // namespace
}  // namespace etlens::compiler
