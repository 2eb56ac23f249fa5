#include <etlens/compiler/replan.h>

#include "support/method_builder.h"
#include "support/testing.h"

namespace etlens {
namespace {

uint64_t offset_of(const Method& method, ValueId id) {
  return method.tensor(id)->placement->offset;
}

TEST(Replan, StateThatMethodsShareStaysShared) {
  const auto using_state = [](int extra_steps) {
    MethodBuilder b;
    const ValueId state = b.tensor(512);
    ValueId last = b.mul(b.input(0), state, 16);
    for (int i = 0; i < extra_steps; ++i) last = b.mul(last, 1, 32 + 16 * i);
    b.copy_into(state, last);
    return b.returning(last);
  };
  Program program{"two", {using_state(0), using_state(3)}};
  replan(program, {{}, {}}, {.alignment = 16});
  EXPECT_EQ(offset_of(program.methods[0], 0), offset_of(program.methods[1], 0));
  EXPECT_EQ(program.methods[0].arena_bytes(), 48U);
  EXPECT_EQ(program.methods[1].arena_bytes(), 64U);
}

TEST(Replan, ASoundPlanGrowsToGetTheAlignmentThatIsAskedFor) {
  MethodBuilder b;
  b.method.arena_sizes[1] = 32;
  Program program{"tight", {b.returning(b.sin(b.input(0), 16))}};
  replan(program, {{}}, {.alignment = 256});
  EXPECT_EQ(offset_of(program.methods[0], 0) + offset_of(program.methods[0], 1), 256U);
}

TEST(Replan, TheResultsOfTwoBranchesShareTheirBytes) {
  MethodBuilder b;
  const ValueId x = b.input(0);
  const ValueId test = b.method.inputs.emplace_back(b.add(true));
  const ValueId chosen = b.tensor(64);
  b.emit(JumpFalseCall{test, 4});
  b.emit(MoveCall{b.sin(x, 16), chosen});
  b.emit(JumpFalseCall{b.add(false), 6});
  b.emit(MoveCall{b.sin(x, 32), chosen});
  Program program{"cond", {b.returning(chosen)}};
  EXPECT_EQ(replan(program, {{}}, {.alignment = 16})[0][0].bytes, 32U);
}

TEST(Replan, WhatMayBeAViewOrADelegatesOutputStaysWithItsMatch) {
  MethodBuilder b;
  b.method.delegates = {{"Npu"}};
  const ValueId made = b.sin(b.input(0), 256);
  const ValueId doubtful = b.tensor(256);
  b.emit(DelegateCall{0, {doubtful, b.tensor(512)}, {{{1, 768}, 100}}});
  Program program{"npu", {b.returning(3)}};
  replan(program, {{}}, {.alignment = 16});
  EXPECT_EQ(offset_of(program.methods[0], doubtful), offset_of(program.methods[0], made));
  EXPECT_EQ(program.methods[0].arena_bytes(), 16U + 16U + 112U);
}

}  // namespace
}  // namespace etlens
