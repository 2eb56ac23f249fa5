#include "support/lowered_builder.h"

namespace etlens::compiler {
namespace {

TEST(MergeDuplicates, MergesChainsAndEqualConstants) {
  LoweredBuilder g;
  g.input("x", f32({2}));
  g.weight("one", floats({}, {1}));
  g.weight("another", floats({}, {1}));
  g.call("a", f32({2}), "add.Tensor", {"x", "one", 1});
  g.call("b", f32({2}), "add.Tensor", {"x", "another", 1});
  g.call("c", f32({2}), "neg.default", {"a"});
  g.call("d", f32({2}), "neg.default", {"b"});
  EXPECT_EQ(text_of(after_pass(merge_duplicates, g.model({"c", "d"}))),
            "a = aten.add.Tensor(x, one, 1)\nc = aten.neg.default(a)\nreturn c, c\n");
}

TEST(MergeDuplicates, TellsApartDtypesZerosAndRandomNumbers) {
  LoweredBuilder g;
  g.call("a", f32({2}), "full.default", {list_of({2}), 0.0});
  g.call("b", i64({2}), "full.default", {list_of({2}), 0.0});
  g.call("c", f32({2}), "full.default", {list_of({2}), -0.0});
  g.call("d", f32({2}), "rand.default", {list_of({2})});
  g.call("e", f32({2}), "rand.default", {list_of({2})});
  const Model model = g.model({"a", "b", "c", "d", "e"});
  EXPECT_EQ(text_of(after_pass(merge_duplicates, model)), text_of(model));
}

TEST(MergeDuplicates, ReachesIntoBodiesButNotOutOfThem) {
  LoweredBuilder g;
  g.input("p", typed(DType::Bool, {}));
  g.input("x", f32({2}));
  g.call("outer", f32({2}), "neg.default", {"x"});
  g.call("a", f32({2}), "abs.default", {"x"});
  const Arg if_true = g.take_body(1, {"a"});
  g.call("b", f32({2}), "neg.default", {"x"});
  g.cond({{"y", f32({2})}}, "p", if_true, g.take_body(1, {"b"}));
  g.call("z", f32({2}), "abs.default", {"x"});
  EXPECT_EQ(text_of(after_pass(merge_duplicates, g.model({"y", "z"}))),
            "outer = aten.neg.default(x)\n"
            "y = higher_order.cond(p, {: a = aten.abs.default(x); return a; }, "
            "{: return outer; }, [])\n"
            "z = aten.abs.default(x)\nreturn y, z\n");
}

}  // namespace
}  // namespace etlens::compiler
