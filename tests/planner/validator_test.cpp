#include <etlens/planner/validator.h>

#include "planner/problems.h"
#include "support/testing.h"

namespace etlens::planner {
namespace {

TEST(Validator, NamesEachKindOfFlaw) {
  const std::vector<Buffer> buffers = {{0, 2, 8}, {1, 3, 8, 4}};
  EXPECT_EQ(find_flaw(buffers, {{0, 8}, 16}), std::nullopt);
  EXPECT_EQ(find_flaw(buffers, {{0}, 16}), "it has 1 offset for 2 buffers");
  EXPECT_EQ(find_flaw(buffers, {{0, 9}, 17}), "buffer 1 is at 9, which is no multiple of 4");
  EXPECT_EQ(find_flaw(buffers, {{0, 8}, 15}), "buffer 1 ends beyond the arena's 15 bytes");
  EXPECT_EQ(find_flaw(buffers, {{1, 8}, 16}), "buffers 0 and 1 share bytes at time 1");
}

TEST(Validator, AgreesWithACheckOfEveryPair) {
  int sound_plans = 0;
  for (uint32_t seed = 0; seed < 4000; seed += 2) {
    const std::vector<Buffer> buffers = random_problem(seed, 6, 6);
    std::mt19937 random(seed + 1);
    Plan guess{.size = 100};
    bool is_sound = true;
    for (size_t i = 0; i < buffers.size(); ++i) {
      guess.offsets.push_back(random() % 24);
      for (size_t j = 0; j < i; ++j) {
        is_sound &= !are_in_conflict(buffers[i], buffers[j]) ||
                    guess.offsets[i] >= guess.offsets[j] + buffers[j].size ||
                    guess.offsets[j] >= guess.offsets[i] + buffers[i].size;
      }
    }
    ASSERT_EQ(!find_flaw(buffers, guess), is_sound) << seed;
    if (is_sound) ++sound_plans;
  }
  EXPECT_GT(sound_plans, 100);
}

}  // namespace
}  // namespace etlens::planner
