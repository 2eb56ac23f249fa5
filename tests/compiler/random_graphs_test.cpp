// Random graphs with nested control flow must give the same results with and without optimization.
#include <etlens/compiler/compile.h>
#include <etlens/runtime/module.h>

#include "support/graph_generator.h"

namespace etlens::compiler {
namespace {

void expect_same_outputs(const std::vector<Value>& found, const std::vector<Value>& expected) {
  ASSERT_EQ(found.size(), expected.size());
  for (size_t i = 0; i < found.size(); ++i) {
    EXPECT_THAT(
        std::get<Tensor>(found[i]).to_doubles(),
        testing::Pointwise(testing::DoubleNear(1e-3), std::get<Tensor>(expected[i]).to_doubles()))
        << "output " << i;
  }
}

TEST(RandomGraphs, AgreeWithAndWithoutOptimization) {
  for (uint32_t seed = 0; seed < 200 && !HasFailure(); ++seed) {
    GraphGenerator generator(seed);
    const Model model = generator.model();
    SCOPED_TRACE(format("seed {}:\n{}", seed, text_of(model)));
    const auto load = [&](bool optimize, Mode mode) {
      return Module(compile({model}, {.optimize = optimize}).program, {.mode = mode, .threads = 1});
    };
    Module plain = load(false, Mode::Faithful);
    Module optimized = load(true, Mode::Faithful);
    Module tuned = load(true, Mode::Tuned);
    Module host(compile({model}, {.target = &host_target()}).program, {.threads = 1});
    for (Module* each : {&tuned, &host}) {
      ASSERT_EQ(each->method("forward").mode(), Mode::Tuned)
          << each->method("forward").why_not_tuned();
    }
    // Later calls see the state that earlier ones left.
    for (int call = 0; call < 3; ++call) {
      const std::vector<Value> inputs = {generator.random_tensor({4, 4}),
                                         generator.random_tensor({4, 4})};
      const std::vector<Value> expected = plain.method("forward").run(inputs);
      expect_same_outputs(optimized.method("forward").run(inputs), expected);
      expect_same_outputs(tuned.method("forward").run(inputs), expected);
      expect_same_outputs(host.method("forward").run(inputs), expected);
    }
  }
}

}  // namespace
}  // namespace etlens::compiler
