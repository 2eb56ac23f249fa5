#include "support/ir_builder.h"

namespace etlens::ir {
namespace {

TEST(MergeDuplicates, MergesChainsAndEqualConstants) {
  IrBuilder b;
  const Term x = b.input("x", {2});
  const Term a = b.call("a", "add.Tensor", {x, b.weight("one", floats({}, {1}))});
  const Term c = b.call("c", "add.Tensor", {x, b.weight("another", floats({}, {1}))});
  b.returns({b.call("y", "neg", {a}), b.call("z", "neg", {c})});
  EXPECT_EQ(b.after(merge_duplicates),
            "a: f32[2] = aten::add.out(x, one, 1)\ny: f32[2] = aten::neg.out(a)\nyield(y, y)\n");
}

TEST(MergeDuplicates, TellsApartDtypesZerosAndRandomNumbers) {
  IrBuilder b;
  b.returns({b.call("a", "full", {ints({2}), 0.0}, {DType::Float32}),
             b.call("b", "full", {ints({2}), 0.0}, {DType::Int64}),
             b.call("c", "full", {ints({2}), -0.0}, {DType::Float32}),
             b.call("d", "rand", {ints({2})}, {DType::Float32}),
             b.call("e", "rand", {ints({2})}, {DType::Float32})});
  EXPECT_EQ(b.ops_after(merge_duplicates), "full full full rand rand");
}

TEST(MergeDuplicates, ReachesIntoRegionsButNotOutOfThem) {
  IrBuilder b;
  const Term x = b.input("x", {2});
  b.call("outer", "neg", {x});
  const Terms chosen = b.cond(
      b.input("p", {}, DType::Bool), [&] { return Terms{b.call("a", "abs", {x})}; },
      [&] { return Terms{b.call("b", "neg", {x})}; });
  b.returns({chosen[0], b.call("z", "abs", {x})});
  EXPECT_EQ(b.after(merge_duplicates), R"(outer: f32[2] = aten::neg.out(x)
chosen: f32[2] = cond(p)
region()
  a: f32[2] = aten::abs.out(x)
  yield(a)
region()
  yield(outer)
z: f32[2] = aten::abs.out(x)
yield(chosen, z)
)");
}

}  // namespace
}  // namespace etlens::ir
