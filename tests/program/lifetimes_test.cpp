#include <etlens/program/lifetimes.h>

#include "support/method_builder.h"
#include "support/testing.h"

namespace etlens {
namespace {

// Each as "instruction: writer over victim".
std::string collisions_in(const Method& method) {
  return join(memory_use_of(method).collisions, "; ", [](const Collision& c) {
    return format("{}: {} over {}", c.instruction, c.overwriting_value, c.live_value);
  });
}

TEST(Lifetimes, DeadBytesMayBeReusedButLiveOnesNot) {
  const auto with_third_at = [](uint64_t offset) {
    MethodBuilder b;
    const ValueId kept = b.sin(b.input(0), 16);
    return collisions_in(b.returning(b.mul(b.sin(b.sin(kept, 32), offset), kept, 64)));
  };
  EXPECT_EQ(with_third_at(0), "");
  EXPECT_EQ(with_third_at(12), "2: 3 over 1");
  EXPECT_EQ(with_third_at(36), "2: 3 over 2");
}

TEST(Lifetimes, OnlyAnElementwiseResultMayLieOnAnOperandThatIsNotNeededAgain) {
  const auto in_place = [](const char* op, bool is_needed_again) {
    MethodBuilder b;
    const ValueId operand = b.sin(b.input(0), 16);
    const ValueId result = b.call(op, {operand, 0, b.tensor(16)});
    return collisions_in(b.returning(b.mul(result, is_needed_again ? operand : 0, 64)));
  };
  EXPECT_EQ(in_place("aten::maximum", false), "");
  EXPECT_EQ(in_place("aten::maximum", true), "1: 2 over 1");
  EXPECT_EQ(in_place("aten::flip", false), "1: 2 over 1");
}

TEST(Lifetimes, AStaticViewKeepsItsBaseAlive) {
  MethodBuilder b;
  const ValueId base = b.sin(b.input(0), 16);
  const ValueId other = b.call("aten::sin", {0, b.tensor(20, {1})});
  const ValueId view = b.tensor(16, {2, 2});
  const Method method = b.returning(b.mul(view, other, 64));
  EXPECT_EQ(accesses_of(method).base[view], base);
  EXPECT_EQ(collisions_in(method), "1: 2 over 1");
}

TEST(Lifetimes, StateLivesAcrossCalls) {
  const auto with_result_at = [](uint64_t offset) {
    MethodBuilder b;
    const ValueId state = b.tensor(16);
    const ValueId product = b.mul(b.input(0), state, 32);
    b.copy_into(state, product);
    return collisions_in(b.returning(b.sin(product, offset)));
  };
  EXPECT_EQ(with_result_at(0), "");
  EXPECT_EQ(with_result_at(16), "2: 4 over 0");
}

TEST(Lifetimes, WhatALoopReadsLivesThroughItsBody) {
  const auto with_temporary_at = [](uint64_t offset) {
    MethodBuilder b;
    const ValueId last = b.sin(b.sin(b.input(0), 16), offset);
    const ValueId done = b.method.inputs.emplace_back(b.add(false));
    b.emit(JumpFalseCall{done, 0});
    return collisions_in(b.returning(last));
  };
  EXPECT_EQ(with_temporary_at(32), "");
  EXPECT_EQ(with_temporary_at(0), "1: 2 over 0");
}

TEST(Lifetimes, ADelegatesScratchAndOutputs) {
  const auto with_scratch_at = [](uint64_t offset) {
    MethodBuilder b;
    b.method.delegates = {{"Npu"}};
    b.emit(DelegateCall{0, {b.input(0), b.tensor(16), b.tensor(32)}, {{{1, offset}, 8}}});
    b.method.outputs = {1, 2};
    return collisions_in(b.method);
  };
  EXPECT_EQ(with_scratch_at(48), "");
  EXPECT_EQ(with_scratch_at(12), "0: -1 over 0; 0: -1 over 1");
}

}  // namespace
}  // namespace etlens
