#include <chrono>

#include <etlens/planner/planner.h>
#include <etlens/planner/validator.h>

#include "planner/problems.h"
#include "support/testing.h"

namespace etlens::planner {
namespace {

TEST(Peak, LifetimesAreHalfOpen) {
  const Peak peak = find_peak({{{0, 2, 10}, {2, 4, 8}, {3, 5, 7}, {3, 3, 100}, {5, 6, 15}}});
  EXPECT_EQ(peak.bytes, 15);
  EXPECT_EQ(peak.time, 3);
  EXPECT_THAT(peak.buffers, ElementsAre(1, 2));
}

TEST(Peak, TakesTheHeavierSideOfEachChoice) {
  const std::vector<Buffer> buffers = {{0, 1, 1},
                                       {0, 1, 10, 1, {{7, 0}}},
                                       {0, 1, 4, 1, {{7, 1}}},
                                       {0, 1, 8, 1, {{7, 1}, {9, 0}}},
                                       {0, 1, 5, 1, {{7, 1}, {9, 1}}},
                                       {0, 1, 2, 1, {{3, 0}}}};
  EXPECT_EQ(find_peak(buffers).bytes, 15);
  EXPECT_THAT(find_peak(buffers).buffers, ElementsAre(0, 2, 3, 5));
  EXPECT_EQ(plan_quickly(buffers).size, 15);
}

TEST(Planner, BuffersWithoutBytesOrLifetimeTakeNoRoom) {
  EXPECT_EQ(plan({}).size, 0);
  const Plan result = plan({{{0, 5, 0, 64}, {2, 2, 100}, {INT64_MIN, INT64_MAX, 3}}});
  EXPECT_EQ(result.size, 3);
  EXPECT_THAT(result.offsets, ElementsAre(0, 0, 0));
}

TEST(Planner, RefusesWhatItCannotAddUp) {
  const std::vector<Buffer> huge(8, {0, 1, uint64_t{1} << 60});
  EXPECT_THAT(error_from([&] { plan(huge); }), HasSubstr("2^61"));
  EXPECT_THAT(error_from([] { plan_quickly({{{0, 1, 8, 0}}}); }), HasSubstr("alignment 0"));
}

TEST(Planner, MatchesBruteForce) {
  int improved_by_search = 0;
  for (uint32_t seed = 0; seed < 300; ++seed) {
    const std::vector<Buffer> buffers = random_problem(seed, 6, 4);
    const Plan quick = plan_quickly(buffers);
    const Plan best = plan(buffers, {.threads = 1});
    ASSERT_EQ(find_flaw(buffers, quick), std::nullopt) << seed;
    ASSERT_EQ(best.size, least_size_by_brute_force(buffers)) << seed;
    ASSERT_LE(best.lower_bound, best.size) << seed;
    if (best.size < quick.size) ++improved_by_search;
  }
  EXPECT_GT(improved_by_search, 10);
}

TEST(Planner, LargeProblemsGetSoundPlans) {
  for (uint32_t seed = 0; seed < 4; ++seed) {
    const std::vector<Buffer> buffers = random_problem(seed, 6000, 1000);
    const Plan result = plan(buffers, {.steps = 10'000'000});
    EXPECT_EQ(find_flaw(buffers, result), std::nullopt) << seed;
    EXPECT_GE(result.size, result.lower_bound) << seed;
  }
}

TEST(Planner, GivesASoundPlanWithNoBudgetAtAll) {
  for (uint32_t seed = 0; seed < 100; ++seed) {
    const std::vector<Buffer> buffers = random_problem(seed, 1 + seed, 20);
    const Plan result = plan(buffers, {.steps = 0, .threads = 1});
    EXPECT_EQ(find_flaw(buffers, result), std::nullopt) << seed;
  }
}

TEST(Planner, FindsPerfectPackingsThatHeuristicsMiss) {
  for (uint32_t seed = 0; seed < 5; ++seed) {
    const std::vector<Buffer> buffers = perfect_packing(seed, 60, 1000);
    EXPECT_GT(plan_quickly(buffers).size, 1000) << seed;
    EXPECT_EQ(plan(buffers, {.capacity = 1000}).size, 1000) << seed;
  }
}

TEST(Planner, SearchesTheCrowdedPartOfAHugeProblem) {
  std::vector<Buffer> buffers = perfect_packing(0, 60, 1000);
  for (int64_t time = 59; time < 10'000; ++time) buffers.push_back({time + 1, time + 4, 100});
  EXPECT_GT(plan_quickly(buffers).size, 1000);
  EXPECT_EQ(plan(buffers).size, 1000);
}

TEST(Planner, GivesItsBestPlanWhenTheCapacityIsOutOfReach) {
  const std::vector<Buffer> buffers = {{0, 2, 5, 4}, {1, 3, 5, 4}};
  for (const uint64_t capacity : {9, 12}) {
    const Plan result = plan(buffers, {.capacity = capacity});
    EXPECT_EQ(result.size, 13);
    EXPECT_EQ(result.lower_bound, 10);
  }
}

TEST(Planner, DependsOnNeitherOrderNorThreads) {
  std::vector<Buffer> buffers = perfect_packing(1, 100, 1'000'000);
  const Plan forwards = plan(buffers, {.steps = 30'000'000, .threads = 1});
  EXPECT_LT(forwards.size, plan_quickly(buffers).size);
  std::reverse(buffers.begin(), buffers.end());
  Plan backwards = plan(buffers, {.steps = 30'000'000, .threads = 2});
  std::reverse(backwards.offsets.begin(), backwards.offsets.end());
  EXPECT_EQ(forwards.offsets, backwards.offsets);
}

TEST(Planner, StopsAtTheTimeLimit) {
  const std::vector<Buffer> buffers = random_problem(1, 2000, 50);
  const auto start = std::chrono::steady_clock::now();
  const Plan result = plan(buffers, {.time_limit_seconds = 0.2});
  EXPECT_LT(std::chrono::steady_clock::now() - start, std::chrono::seconds(10));
  EXPECT_GT(result.size, result.lower_bound);
}

}  // namespace
}  // namespace etlens::planner
