#include "support/lowered_builder.h"

namespace etlens::compiler {
namespace {

TEST(Simplify, DropsWhatChangesNothing) {
  LoweredBuilder g;
  g.input("x", f32({2, 3}));
  g.call("a", f32({2, 3}), "clone.default", {"x", Arg()});
  g.call("b", f32({2, 3}), "_to_copy.default", {"a", false, Arg()});
  g.call("c", f32({2, 3}), "expand_copy.default", {"b", list_of({2, -1}), false});
  g.call("d", f32({2, 3}), "cat.default", {list_of({"c"}), 0});
  g.call("e", i64({2, 3}), "_to_copy.default", {"d", false, Arg()});
  EXPECT_EQ(text_of(after_pass(simplify, g.model({"e"}))),
            "e = aten._to_copy.default(x, false, None)\nreturn e\n");
}

TEST(Simplify, JoinsPermutes) {
  LoweredBuilder g;
  g.input("x", f32({2, 3, 4}));
  g.call("a", f32({3, 2, 4}), "permute_copy.default", {"x", list_of({1, 0, -1})});
  g.call("b", f32({3, 4, 2}), "transpose_copy.int", {"a", -1, 1});
  g.call("c", f32({2, 3, 4}), "permute_copy.default", {"b", list_of({2, 0, 1})});
  EXPECT_EQ(text_of(after_pass(simplify, g.model({"b", "c"}))),
            "b = aten.permute_copy.default(x, [1, 2, 0])\nreturn b, x\n");
}

TEST(Simplify, TurnsCopiesThatKeepTheOrderIntoOneView) {
  LoweredBuilder g;
  g.input("x", f32({2, 3}));
  g.call("a", f32({1, 2, 3}), "unsqueeze_copy.default", {"x", 0});
  g.call("b", f32({2, 1, 3}), "permute_copy.default", {"a", list_of({1, 0, 2})});
  EXPECT_EQ(text_of(after_pass(simplify, g.model({"b"}))),
            "b = aten.view_copy.default(x, [2, 1, 3])\nreturn b\n");
}

TEST(Simplify, DoesNotTakeAnUpperBoundForASize) {
  TensorType dynamic = f32({4});
  dynamic.sizes[0].expression = "s0";
  LoweredBuilder g;
  g.input("x", dynamic);
  g.call("y", f32({4}), "expand_copy.default", {"x", list_of({4}), false});
  EXPECT_EQ(ops_of(after_pass(simplify, g.model({"y"}))), "expand_copy");
}

}  // namespace
}  // namespace etlens::compiler
