#include <cmath>

#include <etlens/compiler/compile.h>
#include <etlens/runtime/module.h>

#include "support/graph_builder.h"
#include "support/testing.h"

namespace etlens::compiler {
namespace {

// y = attention(q, q, q) with q = linear(x), for up to 9 tokens.
Model dynamic_attention() {
  TensorType tokens = f32({1, 2, 5, 4});
  tokens.sizes[2].expression = "s0";
  GraphBuilder g;
  g.weight("w", floats({4, 4}, {1, 2, 0, -1, 0, 1, 1, 0, -2, 0, 1, 1, 1, 0, 0, 1}));
  g.input("x", tokens);
  g.node("q", tokens, "aten.linear.default", {{"input", "x"}, {"weight", "w"}});
  g.node("y", tokens, "aten.scaled_dot_product_attention.default",
         {{"query", "q"}, {"key", "q"}, {"value", "q"}, {"is_causal", true}});
  Model model = g.model({"y"});
  model.exported.symbol_ranges["s0"] = {2, 9};
  return model;
}

std::string operators_of(const Program& program) {
  return join(program.methods[0].operators, " ", [](const OperatorName& op) { return op.name; });
}

void expect_numbers_of_the_portable_program(Executable& method) {
  Module written(compile({dynamic_attention()}).program, {.mode = Mode::Faithful});
  for (const int64_t length : {9, 1, 4, 0}) {
    std::vector<float> numbers(8 * length);
    for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = std::sin(static_cast<float>(i));
    const Tensor x = floats({1, 2, length, 4}, numbers);
    EXPECT_THAT(
        std::get<Tensor>(method.run({x})[0]).to_doubles(),
        testing::Pointwise(testing::DoubleNear(1e-5),
                           std::get<Tensor>(written.method("forward").run({x})[0]).to_doubles()));
  }
}

TEST(Targets, HostKeepsLinearAndAttentionWhole) {
  Module module(compile({dynamic_attention()}, {.target = &host_target()}).program);
  EXPECT_THAT(operators_of(module.program()),
              testing::AllOf(HasSubstr("aten::linear"), HasSubstr("etlens::attention"),
                             testing::Not(HasSubstr("mm"))));
  expect_numbers_of_the_portable_program(module.method("forward"));
}

TEST(Targets, ASliceThatTheExportTookAsStaticFailsOnAShorterInput) {
  TensorType dynamic = f32({5});
  dynamic.sizes[0].expression = "s0";
  GraphBuilder g;
  g.input("x", dynamic);
  g.node("head", f32({2}), "aten.slice.Tensor", {{"self", "x"}, {"end", 2}});
  g.node("y", f32({}), "aten.sum.default", {{"self", "head"}});
  Model model = g.model({"y"});
  model.exported.symbol_ranges["s0"] = {2, 9};
  Module module(compile({model}).program);
  Executable& method = module.method("forward");
  ASSERT_EQ(method.mode(), Mode::Tuned);
  EXPECT_THAT(std::get<Tensor>(method.run({floats({3}, {1, 2, 4})})[0]).to_doubles(),
              ElementsAre(3));
  EXPECT_THAT(error_from([&] { method.run({floats({1}, {1})}); }), HasSubstr("slice_copy"));
}

TEST(Targets, LoadingFusesThePortableProgramsDynamicAttention) {
  Module module(compile({dynamic_attention()}).program);
  Executable& method = module.method("forward");
  std::vector<std::string> fused;
  for (const auto& [index, fate] : method.fates()) {
    if (fate.kind != Fate::Kind::Fused) continue;
    const auto& call = std::get<KernelCall>(method.method().instructions[index]);
    fused.push_back(method.method().operators[call.op].name);
  }
  EXPECT_THAT(fused, testing::IsSupersetOf({"aten::bmm", "aten::_softmax"}));
  expect_numbers_of_the_portable_program(method);
}

}  // namespace
}  // namespace etlens::compiler
