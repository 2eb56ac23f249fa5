#include <etlens/passes/partition.h>

#include "support/ir_builder.h"

namespace etlens::ir {
namespace {

// Gives each call as its result's name, with its partition's number if it has one.
std::string partitioned(IrBuilder& b, const std::map<std::string, Side>& sides,
                        size_t most_arguments = 4096) {
  const auto side_of = [&](const Op& op) {
    const auto found = sides.find(b.function[op.result()].name);
    return found != sides.end() ? found->second : Side::Delegate;
  };
  b.after([&](Function& function) { partition(function, side_of, most_arguments); });
  std::vector<std::string> calls;
  walk(b.function.body(), [&](const Op& op) {
    if (op.op == nullptr) return;
    calls.push_back(b.function[op.result()].name +
                    (op.is_delegated() ? format("#{}", op.partition) : ""));
  });
  return join(calls, " ");
}

// a, b and c follow each other, and the last also reads m2, which comes from another input by m1.
void add_chain_with_mask(IrBuilder& b) {
  const Term first = b.call("a", "neg", {b.input("x", {4})});
  const Term second = b.call("b", "exp", {first});
  const Term mask = b.call("m2", "sin", {b.call("m1", "cos", {b.input("y", {4})})});
  b.returns({b.call("c", "mul.Tensor", {second, mask})});
}

TEST(Partition, PortableWorkThatIsNotBetweenLayersCutsNoCall) {
  IrBuilder b;
  add_chain_with_mask(b);
  EXPECT_EQ(partitioned(b, {{"m1", Side::Portable}, {"m2", Side::Portable}}), "m1 m2 a#0 b#0 c#0");
}

TEST(Partition, PortableWorkBetweenLayersCutsOne) {
  IrBuilder b;
  add_chain_with_mask(b);
  EXPECT_EQ(partitioned(b, {{"b", Side::Portable}}), "a#0 m1#0 m2#0 b c#1");
}

TEST(Partition, CheapWorkGetsNoCallOfItsOwn) {
  IrBuilder b;
  add_chain_with_mask(b);
  EXPECT_EQ(partitioned(b, {{"m1", Side::Either}, {"m2", Side::Portable}, {"a", Side::Either}}),
            "m1 m2 a#0 b#0 c#0");
}

TEST(Partition, ALastResortIsDelegatedOnlyToSaveACall) {
  IrBuilder aside;
  add_chain_with_mask(aside);
  EXPECT_EQ(partitioned(aside, {{"m1", Side::Either}, {"m2", Side::LastResort}}),
            "m1 m2 a#0 b#0 c#0");
  IrBuilder between;
  add_chain_with_mask(between);
  EXPECT_EQ(partitioned(between, {{"b", Side::LastResort}}), "a#0 b#0 m1#0 m2#0 c#0");
}

TEST(Partition, APartOfANodeGoesWithItsUser) {
  IrBuilder b;
  const Term first = b.call("a", "neg", {b.input("x", {4})});
  const Term part = b.call("m", "sin", {first});
  b.returns({b.call("c", "mul.Tensor", {b.call("b", "exp", {first}), part})});
  EXPECT_EQ(partitioned(b, {{"b", Side::Portable}, {"m", Side::WithUsers}}), "a#0 b m#1 c#1");
}

TEST(Partition, AViewAtTheEdgeOfACallStaysOutside) {
  IrBuilder b;
  const Term before = b.call("in", "view_copy", {b.input("x", {4}), ints({2, 2})});
  const Term after = b.call("out", "view_copy", {b.call("a", "neg", {before}), ints({4})});
  b.returns({b.call("p", "sin", {after})});
  EXPECT_EQ(
      partitioned(b,
                  {{"in", Side::WithOperands}, {"out", Side::WithOperands}, {"p", Side::Portable}}),
      "in a#0 out p");
}

TEST(Partition, ACallHasALimitedNumberOfArguments) {
  IrBuilder b;
  Terms outputs;
  for (int i = 0; i < 60; ++i) outputs.push_back(b.call("y", "neg", {b.input("x", {4})}));
  b.returns(outputs);
  EXPECT_TRUE(partitioned(b, {}, 100).ends_with("y#3"));
}

}  // namespace
}  // namespace etlens::ir
