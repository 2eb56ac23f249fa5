#include <etlens/planner/search.h>

#include "planner/problems.h"
#include "support/testing.h"

namespace etlens::planner {
namespace {

// On tiny problems the heuristics would hide most pruning that goes too far.
TEST(Search, FindsTheLeastSizeAndProvesThatNoneIsLess) {
  for (uint32_t seed = 0; seed < 600; ++seed) {
    const std::vector<Buffer> buffers = random_problem(seed, 6, 2 + seed % 5);
    const int64_t least = least_size_by_brute_force(buffers);
    const Problem problem(buffers);
    std::vector<double> priorities(buffers.size());
    std::generate(priorities.begin(), priorities.end(), std::mt19937(seed));
    Search search(problem, Budget(UINT64_MAX));
    ASSERT_TRUE(search.run({least - 1, UINT64_MAX, priorities}).is_impossible) << seed;
    const Search::Outcome outcome = search.run({least, UINT64_MAX, priorities});
    ASSERT_EQ(outcome.layout.value_or(Layout()).size, least) << seed;
  }
}

TEST(Search, RunningOutOfNodesProvesNothing) {
  const Problem problem(perfect_packing(0, 20, 100));
  Search search(problem, Budget(UINT64_MAX));
  const Search::Outcome outcome = search.run({100, 5, std::vector<double>(problem.items.size())});
  EXPECT_FALSE(outcome.layout);
  EXPECT_FALSE(outcome.is_impossible);
}

}  // namespace
}  // namespace etlens::planner
