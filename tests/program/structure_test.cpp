#include <etlens/program/operands.h>
#include <etlens/program/structure.h>

#include "support/testing.h"

namespace etlens {
namespace {

// %1 = sin(%0), in one arena of 32 bytes.
Method sine_method() {
  const auto planned = [](uint64_t offset) {
    return TensorSpec{.sizes = {4}, .dim_order = {0}, .placement = Placement{1, offset}};
  };
  return {.name = "forward",
          .values = {planned(0), planned(16)},
          .inputs = {0},
          .outputs = {1},
          .instructions = {KernelCall{0, {0, 1, 1}}},
          .operators = {{"aten::sin", "out"}},
          .arena_sizes = {0, 32}};
}

template <class Damage>
std::string problem_after(Damage damage) {
  Method method = sine_method();
  damage(method);
  return join(structural_problems(method), "; ", [](const Problem& p) { return p.kind; });
}

TEST(Structure, FindsEachKindOfDamage) {
  EXPECT_EQ(problem_after([](Method&) {}), "");
  EXPECT_EQ(problem_after([](Method& m) { m.outputs = {2}; }), "index");
  EXPECT_EQ(problem_after([](Method& m) { m.operators.clear(); }), "index");
  EXPECT_EQ(problem_after([](Method& m) { m.instructions = {JumpFalseCall{0, 1}}; }), "");
  EXPECT_EQ(problem_after([](Method& m) { m.instructions = {JumpFalseCall{0, 2}}; }), "index");
  EXPECT_EQ(problem_after([](Method& m) { m.arena_sizes[1] = 31; }), "bounds");
  EXPECT_EQ(problem_after([](Method& m) { m.values.emplace_back(IntList{{0}}); }), "type");
  EXPECT_EQ(problem_after([](Method& m) { std::get<TensorSpec>(m.values[0]).dim_order = {1}; }),
            "dim_order");
  EXPECT_EQ(problem_after([](Method& m) { std::get<TensorSpec>(m.values[0]).data = Bytes(); }),
            "segment");
}

TEST(Operands, OutArgumentsAreResultsAndNotInputs) {
  const Method method = sine_method();
  const Operands operands = operands_of(method, std::get<KernelCall>(method.instructions[0]));
  EXPECT_THAT(operands.inputs, ElementsAre(0));
  EXPECT_THAT(operands.results, ElementsAre(1));
}

}  // namespace
}  // namespace etlens
