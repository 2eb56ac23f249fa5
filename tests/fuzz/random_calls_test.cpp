// A fault shows as a sanitizer's report, a crash, a hang, or an exception that is no Error.
#include <algorithm>
#include <cstdlib>

#include "fuzz/random_call.h"
#include "fuzz/targets.h"
#include "support/graph_builder.h"
#include "support/testing.h"

namespace etlens::fuzz {
namespace {

bool is_accepted(const Model& model) {
  return error_from([&] { compile_and_run(model); }) == "no error";
}

int64_t calls_per_op() {
  const char* given = std::getenv("ETLENS_RANDOM_CALLS");
  return parse_integer(given != nullptr ? given : "").value_or(50);
}

class RandomCalls : public ::testing::TestWithParam<std::string> {};

TEST_P(RandomCalls, AreRunOrRefused) {
  std::seed_seq seed(GetParam().begin(), GetParam().end());
  std::mt19937 random(seed);
  for (int64_t i = 0; i < calls_per_op(); ++i) {
    const Model model = random_call(GetParam(), random);
    ASSERT_NO_THROW(is_accepted(model)) << text_of(model);
  }
}

INSTANTIATE_TEST_SUITE_P(, RandomCalls, ::testing::ValuesIn(compilable_ops()),
                         [](const auto& test) {
                           std::string name = test.param;
                           std::ranges::replace(name, '.', '_');
                           return format("{}_{}", name, test.index);
                         });

// Calls that were all refused at the first check would try nothing behind it.
TEST(RandomCall, RunsMostOperators) {
  std::mt19937 random(0);
  const std::vector<std::string> ops = compilable_ops();
  const size_t reached = std::ranges::count_if(ops, [&](const std::string& op) {
    for (int i = 0; i < 200; ++i) {
      if (is_accepted(random_call(op, random))) return true;
    }
    return false;
  });
  EXPECT_GT(10 * reached, 9 * ops.size());
}

}  // namespace
}  // namespace etlens::fuzz
