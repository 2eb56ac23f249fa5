// What the compiler and the analyses make of an operator's traits, also for a user's own operator.
#include <etlens/analysis/compare/compare.h>
#include <etlens/analysis/doctor/doctor.h>
#include <etlens/compiler/compile.h>
#include <etlens/evaluator/node_traits.h>
#include <etlens/formats/etrecord/etrecord_writer.h>
#include <etlens/ops/common_traits.h>
#include <etlens/ops/elements.h>
#include <etlens/runtime/module.h>

#include "support/graph_builder.h"
#include "support/traced_call.h"
#include "support/writing_test.h"

namespace etlens {
namespace {

void shape_like_first(const Call& call) {
  call.shape_result(0, DType::Float32, call.tensor(0).sizes);
}

void cube_kernel(const Call& call) {
  const std::vector<double> elements = call.tensor(0).to_doubles();
  for (int64_t i = 0; i < std::ssize(elements); ++i) {
    store(call.result(), i, elements[i] * elements[i] * elements[i]);
  }
}

// Runs the sound kernel, and then makes its first element too large by a few last places.
struct NudgedKernel {
  static inline Kernel sound = nullptr;

  static void run(const Call& call) {
    sound(call);
    store(call.result(), 0, load_real(call.result(), 0) * (1 + 1e-6));
  }

  static OperatorTable in(OperatorTable table, std::string_view name) {
    Operator op = table.at(name);
    sound = std::exchange(op.kernel, run);
    table.add(op);
    return table;
  }
};

class OperatorTraits : public WritingTest {
 protected:
  void build(const Model& model) {
    compiled_ = compiler::compile({model}, {.optimize = false, .operators = &operators_});
    write_etrecord(compiled_.lowered, compiled_.debug_maps, path("model.etrecord"));
    record_.emplace(open_file(path("model.etrecord")));
  }

  // The operators that `compare` blames, in a call that ran with the kernels of `on_device`.
  std::string culprits_with(const OperatorTable& on_device) const {
    const Trace trace = trace_of_call(compiled_.program, inputs_, &on_device);
    const Comparison comparison =
        compare({.subject = {&*record_, &trace, &compiled_.program}}, {.operators = &operators_});
    for (const ComparedRow& row : comparison.rows) {
      EXPECT_NE(row.status, ComparedRow::Status::Skipped) << row.where.node;
    }
    return join(comparison.divergences, " ", [](const Divergence& each) { return each.where.op; });
  }

  static Model cube_of_sine() {
    GraphBuilder g;
    g.input("x", f32({4}));
    g.node("sine", f32({4}), "aten.sin.default", {{"self", "x"}});
    g.node("y", f32({4}), "mine.cube.default", {{"self", "sine"}});
    return g.model({"y"});
  }

  const Operator cube_{"mine::cube.out", "default", "Tensor self -> Tensor", shape_like_first,
                       cube_kernel};
  const std::vector<Value> inputs_ = {floats({4}, {1, 2, 3, 4})};
  OperatorTable operators_ = OperatorTable::built_in();
  compiler::Compiled compiled_;
  std::optional<Record> record_;
};

TEST_F(OperatorTraits, AUsersOperatorIsCompiledRunAndCompared) {
  EXPECT_THAT(error_from([&] { build(cube_of_sine()); }), HasSubstr("mine.cube.default"));
  operators_.add(cube_);
  build(cube_of_sine());

  Module module(compiled_.program, {.operators = &operators_});
  const Tensor result = std::get<Tensor>(module.method("forward").run(inputs_).at(0));
  EXPECT_NEAR(result.to_doubles().at(1), std::pow(std::sin(2.0), 3), 1e-6);

  EXPECT_EQ(culprits_with(operators_), "");
  OperatorTable faulty = operators_;
  Operator constant = cube_;
  constant.kernel = [](const Call& call) { fill_elements(call.result(), 7.0); };
  faulty.add(constant);
  EXPECT_EQ(culprits_with(faulty), "mine.cube.default");
}

TEST_F(OperatorTraits, AUsersOperatorTakesItsDynamicSizesFromTheGraph) {
  const ShapeRule twice_as_long = [](const Call& call) {
    call.shape_result(0, DType::Float32, {2 * call.tensor(0).sizes[0]});
  };
  const Kernel sevens = [](const Call& call) { fill_elements(call.result(), 7.0); };
  operators_.add({"mine::doubled.out", "default", "Tensor self -> Tensor", twice_as_long, sevens});
  GraphBuilder g;
  g.input("x", {DType::Float32, {{3, "s0"}}});
  g.node("y", {DType::Float32, {{6, "2*s0"}}}, "mine.doubled.default", {{"self", "x"}});
  Model model = g.model({"y"});
  model.exported.symbol_ranges["s0"] = {2, 4};
  build(model);
  Module module(compiled_.program, {.operators = &operators_});
  EXPECT_EQ(std::get<Tensor>(module.method("forward").run(inputs_).at(0)).sizes, Dims{8});
}

TEST_F(OperatorTraits, AUsersTraitsSetTheTolerance) {
  operators_.add(cube_);
  build(cube_of_sine());
  EXPECT_EQ(culprits_with(NudgedKernel::in(operators_, cube_.name)), "");
  operators_.group(traits::kExactArithmetic).add(cube_);
  EXPECT_EQ(culprits_with(NudgedKernel::in(operators_, cube_.name)), "mine.cube.default");
}

TEST_F(OperatorTraits, AScatterMayDifferByNothing) {
  GraphBuilder g;
  g.input("x", f32({4}));
  g.weight("index", Tensor::zeros(DType::Int64, {1}));
  g.node("y", f32({4}), "aten.scatter.value",
         {{"self", "x"}, {"dim", 0}, {"index", "index"}, {"value", 5.0}});
  build(g.model({"y"}));
  EXPECT_EQ(culprits_with(operators_), "");
  EXPECT_EQ(culprits_with(NudgedKernel::in(operators_, "aten::scatter.value_out")),
            "aten.scatter.value");
}

TEST_F(OperatorTraits, DropoutOfAWeightIsNoConstantWork) {
  const auto finds_constant_work = [&](const std::string& op, const GraphBuilder::Inputs& inputs,
                                       const GraphBuilder::Results& results) {
    GraphBuilder g;
    g.weight("w", Tensor::zeros(DType::Float32, {256, 256}));
    g.node(results, op, inputs);
    build(g.model({"y"}));
    const Build files{&*record_, nullptr, &compiled_.program};
    return std::ranges::count(diagnose(overview_of({.subject = files}), files).findings,
                              "constant_work", &Advice::kind) > 0;
  };
  const TensorType type = f32({256, 256});
  EXPECT_TRUE(finds_constant_work("aten.sin.default", {{"self", "w"}}, {{"y", type}}));
  EXPECT_FALSE(finds_constant_work("aten.native_dropout.default",
                                   {{"input", "w"}, {"p", 0.5}, {"train", true}},
                                   {{"y", type}, {"mask", typed(DType::Bool, {256, 256})}}));
}

TEST(NodeTraits, FollowTheArguments) {
  const auto traits = [](const char* op, const GraphBuilder::Inputs& inputs = {}) {
    return NodeTraits(GraphBuilder().node("y", f32({}), op, inputs), OperatorTable::built_in());
  };
  for (const char* op : {"aten.fill.Scalar", "aten.scatter.src", "aten.index_put.default",
                         "llama.update_cache.default"}) {
    EXPECT_TRUE(traits(op).only_moves_data()) << op;
  }
  EXPECT_FALSE(traits("aten.index_put.default", {{"accumulate", true}}).only_moves_data());
  EXPECT_FALSE(traits("aten.scatter.reduce", {{"reduce", std::string("add")}}).only_moves_data());
  EXPECT_TRUE(traits("aten.native_dropout.default", {{"train", true}}).is_unrepeatable);
  EXPECT_FALSE(traits("aten.dropout.default", {{"train", false}}).is_unrepeatable);
  EXPECT_TRUE(traits("aten.topk.default", {{"sorted", false}}).is_unrepeatable);
  EXPECT_FALSE(traits("aten.topk.default").is_unrepeatable);
}

}  // namespace
}  // namespace etlens
