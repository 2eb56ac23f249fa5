#include <etlens/compiler/compile.h>
#include <etlens/compiler/decompose/left_out.h>
#include <etlens/compiler/decompose/rules.h>
#include <etlens/ops/elements.h>
#include <etlens/runtime/module.h>

#include "support/graph_builder.h"
#include "support/testing.h"

namespace etlens::compiler {
namespace {

// PyTorch exports none of these calls, but a damaged file can hold them.
void expect_refusal(const std::string& op, const TensorType& self,
                    const GraphBuilder::Inputs& inputs, const std::string& cause) {
  GraphBuilder g;
  g.input("x", self);
  g.node("y", self, op, inputs);
  EXPECT_THAT(error_from([&] { compile({g.model({"y"})}, {}); }), HasSubstr(cause));
}

TEST(Decompose, ACustomOperatorChangesWhatItsSignatureSays) {
  OperatorTable table = OperatorTable::built_in();
  table.add(
      Operator{"mine::swap.out", "default", "Tensor fresh, Tensor! kept -> Tensor",
               [](const Call& call) { call.shape_result(0, DType::Float32, call.tensor(1).sizes); },
               [](const Call& call) {
                 copy_elements(call.result(), call.tensor(1));
                 copy_elements(call.tensor(1), call.tensor(0));
               }});
  GraphBuilder g;
  g.weight("kept", floats({2}, {1, 2}), PortRole::Kind::Buffer);
  g.input("x", f32({2}));
  g.node("old", f32({2}), "mine.swap.default", {{"fresh", "x"}, {"kept", "kept"}});
  g.node("y", f32({2}), "aten.mul.Tensor", {{"self", "old"}, {"other", "kept"}});
  Module model(compile({g.model({"y"})}, {.operators = &table}).program, {.operators = &table});
  const auto call = [&](float x) {
    return std::get<Tensor>(model.method("forward").run({floats({2}, {x, x})}).at(0)).to_doubles();
  };
  EXPECT_THAT(call(3), testing::ElementsAre(3, 6));
  EXPECT_THAT(call(5), testing::ElementsAre(15, 15));
}

TEST(Decompose, WhatIsListedAsLeftOutHasNoRule) {
  for (const auto& entry : Rules::built_in().entries()) {
    const std::string reason = why_unsupported(entry.first);
    for (const LeftOut& group : left_out_operators()) {
      EXPECT_FALSE(reason.ends_with(group.advice)) << entry.first;
    }
  }
}

TEST(Decompose, RefusesAMatmulOfScalars) {
  expect_refusal("aten.matmul.default", f32({}), {{"self", "x"}, {"other", "x"}},
                 "a tensor has too few dimensions");
}

TEST(Decompose, RefusesToUnflattenAScalar) {
  expect_refusal("aten.unflatten.int", f32({}),
                 {{"self", "x"}, {"dim", 0}, {"sizes", list_of({1, 1})}},
                 "there is no dimension 0 in a tensor of no dimensions");
}

TEST(Decompose, RefusesToFlattenBackwards) {
  expect_refusal("aten.flatten.using_ints", f32({2, 3}),
                 {{"self", "x"}, {"start_dim", 1}, {"end_dim", 0}},
                 "the first dimension to flatten comes after the last");
}

TEST(Decompose, RefusesToMoveADimensionTwice) {
  expect_refusal("aten.movedim.intlist", f32({2, 3}),
                 {{"self", "x"}, {"source", list_of({0, 0})}, {"destination", list_of({0, 1})}},
                 "dimension 0 is listed twice");
}

TEST(Decompose, RefusesToResizeOtherThanLinesPlanesAndVolumes) {
  for (const size_t rank : {0, 14}) {
    expect_refusal("aten.upsample_nearest1d.default", f32(std::vector<int64_t>(rank, 1)),
                   {{"self", "x"}, {"output_size", list_of({2})}},
                   format("it resizes tensors of 3 to 5 dimensions, but was given {}", rank));
  }
}

TEST(Decompose, RefusesACountThatWouldOverflow) {
  expect_refusal("aten.constant_pad_nd.default", f32({2}),
                 {{"self", "x"}, {"pad", list_of({INT64_MIN, int64_t{0}})}},
                 "-9223372036854775808 is out of range for a size, a count or a dimension");
  expect_refusal("aten.diag_embed.default", f32({2}), {{"self", "x"}, {"offset", INT64_MIN}},
                 "is out of range");
}

TEST(Decompose, RefusesToUnrollWithoutEnd) {
  constexpr int64_t kHuge = int64_t{1} << 40;
  const std::string cause = "it unrolls into 1099511627776 steps, but the limit is 1000000";
  expect_refusal("aten.split.Tensor", f32({kHuge}), {{"self", "x"}, {"split_size", 1}}, cause);
  expect_refusal("aten.unbind.int", f32({kHuge}), {{"self", "x"}}, cause);
  expect_refusal("aten.tensor_split.sections", f32({2}), {{"self", "x"}, {"sections", kHuge}},
                 cause);
  expect_refusal("aten.diff.default", f32({2}), {{"self", "x"}, {"n", kHuge}}, cause);
  expect_refusal("aten.tril_indices.default", f32({2}), {{"row", kHuge}, {"col", 0}}, cause);
}

TEST(Decompose, RefusesASliceWhoseStepIsNoLiteral) {
  expect_refusal("aten.slice.Tensor", f32({2}), {{"self", "x"}, {"step", "x"}},
                 "it takes a dynamic size where only a static one is supported");
}

TEST(Decompose, RefusesACrossProductOfScalars) {
  expect_refusal("aten.cross.default", f32({}), {{"self", "x"}, {"other", "x"}},
                 "no dimension has a size of 3");
}

TEST(Decompose, RefusesACellWithTooFewStates) {
  const auto call_with = [](const Arg& states) -> GraphBuilder::Inputs {
    return {{"input", "x"}, {"hx", states}, {"w_ih", "x"}, {"w_hh", "x"}};
  };
  expect_refusal("aten.gru_cell.default", f32({4, 4}), call_with({}), "it has no hidden state");
  expect_refusal("aten.lstm_cell.default", f32({4, 4}), call_with("x"),
                 "an LSTM has 2 states, but was given 1");
}

}  // namespace
}  // namespace etlens::compiler
