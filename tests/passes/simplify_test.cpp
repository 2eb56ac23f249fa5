#include "support/ir_builder.h"

namespace etlens::ir {
namespace {

TEST(Simplify, DropsWhatChangesNothing) {
  IrBuilder b;
  Term x = b.call("a", "clone", {b.input("x", {2, 3})});
  x = b.call("b", "_to_copy", {x}, {DType::Float32});
  x = b.call("c", "expand_copy", {x, ints({2, -1})});
  x = b.call("d", "cat", {Term(Terms{x}), 0});
  b.returns({b.call("e", "_to_copy", {x}, {DType::Int64})});
  EXPECT_EQ(b.after(simplify), "e: i64[2, 3] = aten::_to_copy.out(x, False, None)\nyield(e)\n");
}

TEST(Simplify, JoinsPermutes) {
  IrBuilder b;
  const Term a = b.call("a", "permute_copy", {b.input("x", {2, 3, 4}), ints({1, 0, -1})});
  const Term y = b.call("y", "transpose_copy.int", {a, -1, 1});
  b.returns({y, b.call("z", "permute_copy", {y, ints({2, 0, 1})})});
  EXPECT_EQ(b.after(simplify),
            "y: f32[3, 4, 2] = aten::permute_copy.out(x, [1, 2, 0])\nyield(y, x)\n");
}

TEST(Simplify, TurnsCopiesThatKeepTheOrderIntoOneReshape) {
  IrBuilder b;
  const Term a = b.call("a", "unsqueeze_copy", {b.input("x", {2, 3}), 0});
  b.returns({b.call("y", "permute_copy", {a, ints({1, 0, 2})})});
  EXPECT_EQ(b.after(simplify), "y: f32[2, 1, 3] = aten::view_copy.out(x, [2, 1, 3])\nyield(y)\n");
}

TEST(Simplify, DoesNotTakeAnUpperBoundForASize) {
  IrBuilder b;
  b.returns({b.call("y", "expand_copy", {b.input("x", {IrBuilder::symbol("n", 4)}), ints({4})})});
  EXPECT_EQ(b.ops_after(simplify), "expand_copy");
}

TEST(Simplify, KnowsThatDynamicSizesAreEqual) {
  IrBuilder b;
  const Term x = b.input("x", {IrBuilder::symbol("n", 4), 6});
  const Term flat = b.call("flat", "view_copy", {x, ints({-1})});
  b.returns({b.call("y", "view_copy", {flat, Terms{x.size(0), 6}})});
  EXPECT_EQ(b.after(simplify), "yield(x)\n");
}

TEST(Simplify, SplitsIntoSlices) {
  IrBuilder b;
  const std::vector dtypes(2, DType::Float32);
  b.returns(
      b.call("a", "split_with_sizes_copy", {b.input("x", {5}), ints({2, 3})}, dtypes).items());
  EXPECT_THAT(b.after(simplify), HasSubstr(": f32[3] = aten::narrow_copy.out(x, 0, 2, 3)"));
}

TEST(Simplify, ReadsNoMutableValueLaterThanItWasRead) {
  IrBuilder b;
  const Term x = b.input("x", {2, 3});
  const Term flat = b.call("flat", "view_copy", {b.call("saved", "clone", {x}), ints({6})});
  b.returns({flat});
  b.info(x).is_mutable = true;
  EXPECT_EQ(b.ops_after(simplify), "clone view_copy");
}

std::string ops_of_round_trip(double second_scale, int64_t second_max) {
  IrBuilder b;
  const auto convert = [&](const std::string& op, const Term& x, double scale, int64_t max) {
    return b.call(op, format("quantized_decomposed.{}_per_tensor.default", op),
                  {x, scale, 3, -128, max, DType::Int8});
  };
  const Term integers = convert("quantize", b.input("x", {2, 3}), 0.5, 127);
  const Term moved = b.call("moved", "t_copy", {integers});
  b.returns(
      {convert("quantize", convert("dequantize", moved, 0.5, 127), second_scale, second_max)});
  EXPECT_THAT(b.after(infer_quantization), HasSubstr("moved: i8[3, 2] scale 0.5 ="));
  return b.ops_after(simplify);
}

TEST(Simplify, DoesNotQuantizeAgainInTheSameWay) {
  EXPECT_EQ(ops_of_round_trip(0.5, 127), "quantize_per_tensor t_copy");
  EXPECT_THAT(ops_of_round_trip(0.25, 127), HasSubstr("dequantize"));
  EXPECT_THAT(ops_of_round_trip(0.5, 100), HasSubstr("dequantize"));
}

TEST(InferQuantization, GivesAWeightTheScalesOfItsChannels) {
  IrBuilder b;
  const Term weight = b.weight("w", Tensor::zeros(DType::Int8, {2, 3}));
  b.returns(
      {b.call("y", "quantized_decomposed.dequantize_per_channel.default",
              {weight, b.weight("s", floats({2}, {0.5, 2})), Term(), 0, -8, 7, DType::Int8})});
  b.after(infer_quantization);
  const Type& type = b.info(weight).type;
  EXPECT_EQ(to_string(type), "i8[2, 3] scales by [1, 0]");
  EXPECT_THAT(type.quantization->scales.to_doubles(), ElementsAre(0.5, 2));
  EXPECT_EQ(type.quantization->max, 7);
}

}  // namespace
}  // namespace etlens::ir
