#include <etlens/targets/target.h>

#include "support/ir_builder.h"

namespace etlens::ir {
namespace {

// Each test runs with a static length and with a dynamic one.
class HostPasses : public testing::TestWithParam<bool> {
 protected:
  Term zeros(const std::string& name, const Dims& sizes) {
    return b.weight(name, Tensor::zeros(DType::Float32, sizes));
  }

  Term convolved(const Term& x) {
    return x.op("conv2d", {zeros("filter", {4, 4, 3, 3}), Term(), ints({1, 1}), ints({1, 1})});
  }

  // The calls that are left to compute something.
  std::string work_after_fusion() {
    b.after(remove_dead_code);
    for (const Pass& pass : host_load_passes()) b.after(pass.rewrite);
    std::vector<std::string_view> names;
    walk(b.function.body(), [&](const Op& op) {
      if (op.op == nullptr || op.is_view || op.op->traits.is(Family::Scalar)) return;
      names.push_back(op.op->name);
    });
    return join(names, " ");
  }

  // The activation of the one fused layer.
  int64_t activation_after(const std::function<Term(const Term&)>& spell) {
    b.returns({spell(b.input("x", {length, 4}).op("mm", {zeros("w", {4, 4})}))});
    EXPECT_EQ(work_after_fusion(), "etlens::linear.out");
    return *b.first_op().arguments.at(5).get_if<int64_t>();
  }

  DType packed_dtype() { return b.function.type(b.first_op().operand(1)).dtype; }

  Term dequantized(const Dims& sizes, int64_t axis) {
    const Term levels = b.weight("levels", Tensor::zeros(DType::Int8, sizes));
    return levels.op("quantized_decomposed.dequantize_per_channel.default",
                     {zeros("scales", {sizes[axis]}), Term(), axis, -127, 127, DType::Int8});
  }

  IrBuilder b;
  SizeExpression length = GetParam() ? IrBuilder::symbol("n", 9) : 9;
};

INSTANTIATE_TEST_SUITE_P(StaticAndDynamic, HostPasses, testing::Bool());

TEST_P(HostPasses, FuseAttention) {
  const Shape heads = {1, 2, length, 4};
  const Term mask = b.input("mask", {length, length});
  const Terms rest = {b.input("k", heads), b.input("v", heads), mask};
  b.returns({b.input("q", heads).op("scaled_dot_product_attention", rest)});
  EXPECT_EQ(work_after_fusion(), "etlens::attention.out");
  EXPECT_THAT(b.after(), HasSubstr("etlens::attention.out(q, k, v, mask, 0.5)"));
}

TEST_P(HostPasses, LeaveAttentionWhoseMaskedRowsMustBeNaN) {
  const Term q = b.input("q", {1, 2, length, 4});
  const Term scores = q.op("matmul", {q.transpose(2, 3)}) + b.input("mask", {length, length});
  b.returns({scores.op("softmax.int", {-1}).op("matmul", {q})});
  EXPECT_THAT(work_after_fusion(), HasSubstr("softmax"));
}

TEST_P(HostPasses, FuseABiasAResidualAndAnActivationIntoAProduct) {
  const Term x = b.input("x", {1, length, 4});
  b.returns({(x.op("matmul", {zeros("w", {4, 4})}) + zeros("bias", {4}) + x).op("gelu")});
  EXPECT_EQ(work_after_fusion(), "etlens::linear.out");
}

TEST_P(HostPasses, PackAHalfPrecisionWeightAsItIsStored) {
  const Term weight = b.weight("w", Tensor::zeros(DType::Float16, {5, 4})).to(DType::Float32);
  b.returns({b.input("x", {length, 4}).op("mm", {weight.transpose(0, 1)}).op("relu")});
  EXPECT_EQ(work_after_fusion(), "etlens::linear.out");
  EXPECT_EQ(packed_dtype(), DType::Float16);
}

TEST_P(HostPasses, PackAnInt8WeightWithAScaleForEachOutput) {
  b.returns({b.input("x", {length, 4}).op("mm", {dequantized({4, 5}, 1)})});
  EXPECT_EQ(work_after_fusion(), "etlens::linear.out");
  EXPECT_EQ(packed_dtype(), DType::Int8);
}

TEST_P(HostPasses, WidenAnInt8WeightWithAScaleForEachInput) {
  b.returns({b.input("x", {length, 4}).op("mm", {dequantized({4, 5}, 0)})});
  EXPECT_EQ(work_after_fusion(), "etlens::linear.out");
  EXPECT_EQ(packed_dtype(), DType::Float32);
}

TEST_P(HostPasses, RoundAHalfPrecisionProductBeforeWhatFollows) {
  const Term x = b.input("x", {length, 4}, DType::BFloat16);
  b.returns({x.op("mm", {b.weight("w", Tensor::zeros(DType::BFloat16, {4, 4}))}) + x});
  EXPECT_EQ(work_after_fusion(), "etlens::linear.out aten::add.out");
}

TEST_P(HostPasses, ChooseANumberWithoutFillingATensor) {
  const Term x = b.input("x", {length, 4});
  b.returns({b.input("c", {length, 1}, DType::Bool).op("where.self", {x.op("full_like", {0}), x})});
  EXPECT_EQ(work_after_fusion(), "aten::where.self_out");
}

TEST_P(HostPasses, FuseALinearLayerOfAnyRank) {
  const Term x = b.input("x", {length, length, 4});
  b.returns({(b.call("y", "linear", {x, zeros("w", {4, 4})}) + x).op("relu")});
  EXPECT_EQ(work_after_fusion(), "etlens::linear.out");
}

TEST_P(HostPasses, LeaveAResidualThatIsComputedLater) {
  const Term x = b.input("x", {length, 4});
  const Term product = x.op("mm", {zeros("w", {4, 4})});
  b.returns({product + x.op("sin")});
  EXPECT_EQ(work_after_fusion(), "etlens::linear.out aten::sin.out aten::add.out");
}

TEST_P(HostPasses, LeaveAResidualThatMayBeBroadcast) {
  const Term other = b.input("other", {IrBuilder::symbol("m", 9), 4});
  b.returns({b.input("x", {length, 4}).op("mm", {zeros("w", {4, 4})}) + other});
  EXPECT_EQ(work_after_fusion(), "etlens::linear.out aten::add.out");
}

TEST_P(HostPasses, FindSilu) {
  EXPECT_EQ(activation_after([](const Term& x) { return x * x.op("sigmoid"); }), 4);
}

TEST_P(HostPasses, FindHardswish) {
  const auto spell = [](const Term& x) {
    return x * (x + 3).op("clamp", {0}).op("clamp", {Term(), 6}) / 6;
  };
  EXPECT_EQ(activation_after(spell), 5);
}

TEST_P(HostPasses, FindTheGeluOfGpt2) {
  const auto spell = [&](const Term& x) {
    const Term half = x * 0.5;
    const Term inner = x + b.call("cube", "pow.Tensor_Scalar", {x, 3.0}) * 0.044715;
    return half * ((inner * 0.7978845608028654).op("tanh") + 1);
  };
  EXPECT_EQ(activation_after(spell), 3);
}

TEST_P(HostPasses, KeepConvolutionsChannelsLast) {
  const Term x = b.input("x", {1, 4, length, 5});
  b.returns({b.call("y", "sigmoid", {(convolved(x) + x).op("relu")})});
  EXPECT_EQ(work_after_fusion(), "etlens::convolution.out aten::sigmoid.out");
  EXPECT_THAT(b.after(), HasSubstr("5] order [0, 2, 3, 1] = aten::sigmoid.out"));
}

TEST_P(HostPasses, FuseAConvolutionOfOneDimension) {
  b.returns({b.input("x", {1, 4, length + 3}).op("conv1d", {zeros("w", {2, 4, 3})}).op("relu")});
  EXPECT_THAT(work_after_fusion(), testing::StartsWith("etlens::convolution.out"));
  EXPECT_THAT(b.after(), testing::Not(HasSubstr("relu")));
}

TEST_P(HostPasses, MakeAViewOfATransposeOnlyForKernelsThatAreFastOnIt) {
  const Term x = b.input("x", {length, 4});
  b.returns({x.op("mm", {x.transpose(0, 1)}), x.transpose(0, 1).op("cumsum", {1})});
  EXPECT_EQ(work_after_fusion(), "aten::mm.out aten::permute_copy.out aten::cumsum.out");
}

}  // namespace
}  // namespace etlens::ir
