#include <atomic>
#include <cmath>

#include <etlens/api/load.h>
#include <etlens/formats/npy/npy_folder.h>
#include <etlens/ops/elements.h>
#include <etlens/runtime/evaluate_instruction.h>
#include <etlens/runtime/random_inputs.h>

#include "support/method_builder.h"
#include "support/testing.h"

namespace {
std::atomic<size_t> allocation_count = 0;
}

// Counts allocations. The matching deletes are replaced too, so that sanitizers see a pair.
void* operator new(size_t size) {
  ++allocation_count;
  void* memory = std::malloc(size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
void* operator new(size_t size, const std::nothrow_t&) noexcept { return std::malloc(size); }
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t) noexcept { std::free(memory); }

namespace etlens {
namespace {

std::string model_path(const std::string& name) { return "tests/fixtures/models/" + name; }

Module module_of(const Method& method, RunOptions options = {}) {
  return Module({"hand-built", {method}}, std::move(options));
}

std::vector<double> elements_of(const Value& value) { return std::get<Tensor>(value).to_doubles(); }

TEST(Executable, LoadsAndRunsInTwoLines) {
  const std::string io = model_path("mlp/io/0");
  Module model = load(model_path("mlp/model.pte"));
  const std::vector<Value> outputs = model.method("forward").run(read_npy_folder(io, "input"));
  EXPECT_THAT(elements_of(outputs.at(0)),
              ::testing::Pointwise(::testing::DoubleNear(1e-5),
                                   elements_of(read_npy_folder(io, "expected").at(0))));
}

TEST(Executable, ASteadyCallAllocatesNothing) {
  for (const char* name : {"transformer", "cnn", "dynamic", "nested_control", "scan", "stateful",
                           "several_results", "containers"}) {
    for (const Mode mode : {Mode::Tuned, Mode::Faithful}) {
      Module model = load(model_path(name) + "/model.pte", {.mode = mode, .threads = 2});
      Executable& method = model.method("forward");
      ASSERT_EQ(method.mode(), mode) << name;
      const std::vector<Value> inputs = read_npy_folder(model_path(name) + "/io/0", "input");
      method.run(inputs);
      const size_t before = allocation_count;
      method.start(inputs);
      method.finish();
      EXPECT_EQ(allocation_count, before) << name;
    }
  }
}

TEST(Executable, ADelegateAllocatesNothingForANewShape) {
  for (const std::string name : {"dynamic_images", "dynamic_rows"}) {
    for (const Mode mode : {Mode::Tuned, Mode::Faithful}) {
      const std::string folder = "tests/fixtures/xnnpack/" + name;
      Module model = load(folder + "/model.pte", {.mode = mode, .threads = 2});
      Executable& method = model.method("forward");
      method.run(
          read_npy_folder(folder + "/io/1", "input"));  // The workspace grows to the largest.
      for (const char* call : {"/io/0", "/io/2", "/io/1"}) {
        const std::vector<Value> inputs = read_npy_folder(folder + call, "input");
        const size_t before = allocation_count;
        method.start(inputs);
        method.finish();
        EXPECT_EQ(allocation_count, before) << name << call;
        EXPECT_EQ(std::get<Tensor>(method.output(0)).sizes[0],
                  std::get<Tensor>(inputs[0]).sizes[0]);
      }
    }
  }
}

TEST(Executable, RunsAsWrittenWhatItCannotTuneAndSaysWhy) {
  MethodBuilder b;
  b.sin(b.input(0), 16);
  const ValueId bits =
      b.add(TensorSpec{DType::Int32, {4}, {0}, Dynamism::Static, Placement{1, 16}});
  Module model = module_of(b.returning(bits));
  Executable& method = model.method("forward");
  EXPECT_EQ(method.mode(), Mode::Faithful);
  EXPECT_THAT(method.why_not_tuned(), HasSubstr("reinterprets the bytes"));
  EXPECT_THAT(elements_of(method.run({floats({4}, {0, 0, 0, 0})})[0]), ElementsAre(0, 0, 0, 0));
}

TEST(Executable, TunesALayerWhoseResultIsUnused) {
  MethodBuilder b;
  const ValueId x = b.method.inputs.emplace_back(b.tensor(0, {2, 2}));
  const ValueId weight = b.add(
      TensorSpec{.sizes = {2, 2}, .dim_order = {0, 1}, .data = Bytes::copy_of("0123456789abcdef")});
  b.call("aten::relu",
         {b.call("aten::mm", {x, weight, b.tensor(16, {2, 2})}), b.tensor(32, {2, 2})});
  Module module = module_of(b.returning(b.call("aten::cos", {x, b.tensor(48, {2, 2})})));
  Executable& method = module.method("forward");
  EXPECT_EQ(method.mode(), Mode::Tuned);
  EXPECT_THAT(elements_of(method.run({Tensor::zeros(DType::Float32, {2, 2})}).at(0)),
              ElementsAre(1, 1, 1, 1));
}

TEST(Executable, AnUnusedResultCanStillFailTheCall) {
  MethodBuilder b;
  const ValueId x = b.input(0);
  const ValueId index = b.add(TensorSpec{
      .dtype = DType::Int64, .sizes = {1}, .dim_order = {0}, .data = Bytes::copy_of("01234567")});
  const ValueId picked =
      b.call("aten::index_select", {x, b.add(int64_t{0}), index, b.tensor(16, {1})});
  b.call("aten::alias_copy", {picked, b.tensor(32, {1})});
  const Method method = b.returning(b.sin(x, 48));
  for (const Mode mode : {Mode::Tuned, Mode::Faithful}) {
    Module module = module_of(method, {.mode = mode});
    Executable& loaded = module.method("forward");
    EXPECT_THROW(loaded.run({Tensor::zeros(DType::Float32, {4})}), InstructionError);
  }
}

TEST(Executable, StepsAndEvaluatesOneInstruction) {
  MethodBuilder b;
  const ValueId sine = b.sin(b.input(0), 16);
  const Method method = b.returning(b.mul(sine, sine, 32));
  Module model = module_of(method, {.mode = Mode::Faithful});
  Executable& running = model.method("forward");
  const std::vector<Value> inputs = {floats({4}, {0, 1, 2, 3})};
  running.start(inputs);
  EXPECT_TRUE(running.step());
  EXPECT_EQ(running.next_instruction(), 1);
  EXPECT_FLOAT_EQ(elements_of(running.value(sine))[1], std::sin(1.0F));
  EXPECT_FALSE(running.step());

  EXPECT_THAT(elements_of(evaluate_instruction(method, 1, {{sine, floats({2}, {2, -3})}}).at(0)),
              ElementsAre(4, 9));
  EXPECT_THAT(error_from([&] { evaluate_instruction(method, 1, {}); }), HasSubstr("not given"));
}

TEST(Executable, TakesAUsersKernelAndBackend) {
  struct Negating final : Backend, LoadedDelegate {
    std::unique_ptr<LoadedDelegate> load(const Delegate&, const NamedData&) override {
      return std::make_unique<Negating>();
    }
    void call(std::span<Slot* const> args, Workspace&, tracer::Tracer*) override {
      const auto& in = std::get<Tensor>(args[0]->content);
      for (int64_t i = 0; i < in.numel(); ++i) {
        store(std::get<Tensor>(args[1]->content), i, -load_real(in, i));
      }
    }
  };
  MethodBuilder b;
  const ValueId filled = b.call("mine::sevens", {b.input(0), b.tensor(16)});
  b.method.delegates = {{"Negating"}};
  b.emit(DelegateCall{0, {filled, b.tensor(32)}});
  const Method method = b.returning(2);
  EXPECT_THAT(error_from([&] { module_of(method).method("forward"); }),
              HasSubstr("1 operator (mine::sevens.out); 1 backend (Negating)"));

  OperatorTable table = OperatorTable::built_in();
  table.add(
      Operator{"mine::sevens.out", "default", "Tensor self -> Tensor",
               [](const Call& call) { call.shape_result(0, DType::Float32, call.tensor(0).sizes); },
               [](const Call& call) { fill_elements(call.result(), 7.0); }});
  Module model = module_of(
      method, {.operators = &table, .backends = {{"Negating", std::make_shared<Negating>()}}});
  EXPECT_THAT(elements_of(model.method("forward").run({floats({4}, {1, 2, 3, 4})}).at(0)),
              ElementsAre(-7, -7, -7, -7));
}

TEST(Executable, RefusesWhatWouldLeaveItsBuffers) {
  const auto outcome = [](auto build) {
    MethodBuilder b;
    const Method method = b.returning(build(b, b.input(0)));
    return error_from([&] {
      module_of(method, {.mode = Mode::Faithful, .max_steps = 100})
          .method("forward")
          .run(random_inputs(method, 0));
    });
  };
  EXPECT_THAT(outcome([](MethodBuilder& b, ValueId x) {
                return b.call("aten::sin", {x, b.tensor(16, {2})});
              }),
              HasSubstr("the program plans for [2]"));
  EXPECT_THAT(outcome([](MethodBuilder& b, ValueId x) { return b.sin(x, 18); }),
              HasSubstr("not aligned"));
  EXPECT_THAT(outcome([](MethodBuilder& b, ValueId x) { return b.sin(x, 1020); }),
              HasSubstr("has only 1024"));
  EXPECT_THAT(outcome([](MethodBuilder& b, ValueId x) {
                const TensorSpec weight{
                    .sizes = {4}, .dim_order = {0}, .data = Bytes::copy_of("0123456789abcdef")};
                return b.call("aten::sin", {x, b.add(weight)});
              }),
              HasSubstr("write to a constant"));
  EXPECT_THAT(outcome([](MethodBuilder& b, ValueId x) {
                b.emit(JumpFalseCall{b.add(false), 0});
                return x;
              }),
              HasSubstr("has not ended after 100 instructions"));
}

}  // namespace
}  // namespace etlens
