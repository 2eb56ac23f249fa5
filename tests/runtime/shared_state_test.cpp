#include <etlens/compiler/replan.h>
#include <etlens/ops/elements.h>
#include <etlens/program/shared_state.h>
#include <etlens/runtime/module.h>

#include "support/method_builder.h"
#include "support/testing.h"

namespace etlens {
namespace {

Tensor four_of(double number) {
  Tensor tensor = Tensor::zeros(DType::Float32, {4});
  for (int64_t i = 0; i < 4; ++i) store(tensor, i, Scalar(number));
  return tensor;
}

// Its buffer is value 0.
MethodBuilder with_buffer(std::string method, Placement place, std::string buffer) {
  MethodBuilder b;
  b.method.name = std::move(method);
  b.method.arena_sizes = {0, 1024, 64};
  auto& spec = std::get<TensorSpec>(b.method.values[b.tensor(0)]);
  spec.placement = place;
  spec.name = std::move(buffer);
  return b;
}

// `set` only writes its buffer, and `scale` only reads its own.
Program setter_and_scaler(Placement place, const std::string& written, const std::string& read) {
  MethodBuilder set = with_buffer("set", place, written);
  const ValueId given = set.input(0);
  set.copy_into(0, given);
  MethodBuilder scale = with_buffer("scale", place, read);
  return {"two", {set.returning(given), scale.returning(scale.mul(0, scale.input(0), 16))}};
}

double result_of(Module& module, std::string_view method, double input) {
  return std::get<Tensor>(module.method(method).run({four_of(input)})[0]).to_doubles()[3];
}

double three_times_five(Program program, Mode mode = Mode::Tuned) {
  Module module(std::move(program), {.mode = mode});
  result_of(module, "set", 3);
  const double product = result_of(module, "scale", 5);
  EXPECT_EQ(module.method("set").mode(), mode);
  EXPECT_EQ(module.method("scale").mode(), mode);
  return product;
}

TEST(SharedState, OneMethodSeesWhatAnotherWroteInEveryMode) {
  for (const Mode mode : {Mode::Tuned, Mode::Faithful}) {
    EXPECT_EQ(three_times_five(setter_and_scaler({2, 16}, "kv", "kv"), mode), 15);
    EXPECT_EQ(three_times_five(setter_and_scaler({2, 16}, "", ""), mode), 15);
  }
}

TEST(SharedState, OtherNamesAndTheFirstArenaAreNotShared) {
  EXPECT_EQ(three_times_five(setter_and_scaler({2, 16}, "a", "b")), 0);
  EXPECT_EQ(three_times_five(setter_and_scaler({1, 512}, "kv", "kv")), 0);
}

TEST(SharedState, AnArenaThatAlsoHoldsAnActivationIsNotShared) {
  Program program = setter_and_scaler({2, 16}, "kv", "kv");
  EXPECT_EQ(shared_state_of(program).buffers.at(0).name, "kv");
  std::get<TensorSpec>(program.methods[1].values.back()).placement = Placement{2, 32};
  EXPECT_TRUE(shared_state_of(program).buffers.empty());
}

TEST(SharedState, ADelegateMayReadIt) {
  Program program = setter_and_scaler({2, 16}, "", "");
  MethodBuilder b = with_buffer("delegated", {2, 16}, "");
  b.method.delegates = {{"Npu"}};
  const ValueId x = b.input(0);
  const ValueId result = b.tensor(16);
  b.emit(DelegateCall{0, {x, 0, result}});
  program.methods.push_back(b.returning(result));
  EXPECT_EQ(shared_state_of(program).buffers.at(0).uses.size(), 3U);
}

TEST(SharedState, LoadingAMethodLateDoesNotResetIt) {
  Program program = setter_and_scaler({2, 16}, "kv", "kv");
  const Tensor sevens = four_of(7);
  std::get<TensorSpec>(program.methods[1].values[0]).data =
      Bytes::copy_of(sevens.data, sevens.nbytes());
  EXPECT_EQ(three_times_five(program), 15);
  Module fresh(program);
  EXPECT_EQ(result_of(fresh, "scale", 5), 35);
}

TEST(SharedState, ANewPlanLeavesItWhereItIs) {
  Program program = setter_and_scaler({2, 16}, "", "");
  replan(program, {{}, {}}, {.alignment = 16});
  EXPECT_EQ(program.methods[0].tensor(0)->placement, (Placement{2, 16}));
  EXPECT_EQ(program.methods[0].arena_sizes, (std::vector<uint64_t>{0, 16, 64}));
  EXPECT_EQ(three_times_five(program), 15);
}

TEST(SharedState, ANewPlanPutsNothingOnABufferThatIsOnlyWrittenOrUnused) {
  MethodBuilder b = with_buffer("forward", {1, 512}, "unused");
  const ValueId written = b.tensor(256);
  const ValueId x = b.input(0);
  b.copy_into(written, x);
  Program program{"one", {b.returning(b.sin(b.sin(x, 16), 32))}};
  replan(program, {{}}, {.alignment = 16});
  const Method& method = program.methods[0];
  for (const ValueId buffer : {0, written}) {
    for (ValueId id = 0; id < std::ssize(method.values); ++id) {
      if (id == buffer || method.tensor(id) == nullptr) continue;
      EXPECT_NE(method.tensor(id)->placement, method.tensor(buffer)->placement);
    }
  }
  EXPECT_EQ(method.arena_sizes[1], 64U);
}

}  // namespace
}  // namespace etlens
