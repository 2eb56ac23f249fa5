#include <etlens/compiler/compile.h>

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

}  // namespace
}  // namespace etlens::compiler
