#include "support/graph_builder.h"

#include "support/testing.h"

namespace etlens {
namespace {

TEST(GraphBuilder, PrintsNodesAndBodies) {
  GraphBuilder body;
  body.input("row", f32({3}));
  body.node("y", f32({3}), "aten.add.Tensor", {{"self", "row"}, {"other", 1}});
  GraphBuilder g;
  g.input("x", f32({2, 3}));
  g.node("z", f32({2, 3}), "higher_order.map_impl", {{"", body.body({"y"})}, {"", list_of({"x"})}});
  EXPECT_EQ(text_of(g.model({"z"})),
            "z = higher_order.map_impl({row: y = aten.add.Tensor(row, 1); return y; }, [x])\n"
            "return z\n");
}

}  // namespace
}  // namespace etlens
