#include <random>

#include <etlens/quantizer/histogram.h>

#include "support/testing.h"

namespace etlens::quantizer {
namespace {

// Sixteen calls of `count` normal numbers, each of which goes through `change`.
Histogram histogram_of(size_t count, float (*change)(float)) {
  std::mt19937 random(0);
  std::normal_distribution<float> normal;
  Histogram histogram;
  std::vector<float> numbers(count);
  for (int call = 0; call < 16; ++call) {
    for (float& number : numbers) number = change(normal(random));
    histogram.add(numbers);
  }
  return histogram;
}

float unchanged(float x) { return x; }

TEST(Range, HoldsZeroExactlyAndClipsAtItsEnds) {
  std::vector<float> numbers = {0, -5, 0.26F, 99};
  Range::covering(-1.02, 24.48).round(numbers);
  EXPECT_THAT(numbers, testing::Pointwise(testing::FloatEq(), {0.F, -1.F, 0.3F, 24.5F}));
}

TEST(Histogram, ClipsARareOutlierAmongManyNumbers) {
  Histogram histogram = histogram_of(1 << 16, unchanged);
  histogram.add(std::vector<float>{9});
  EXPECT_NEAR(histogram.best_range().lowest(), -4.5, 0.5);
  EXPECT_LT(histogram.best_range().highest(), 8);
}

TEST(Histogram, LeavesRoomBeyondAFewNumbers) {
  EXPECT_GT(histogram_of(8, unchanged).best_range().highest(), 3);
}

TEST(Histogram, LeavesNoRoomBeyondABoundThatEachCallReaches) {
  const Range range =
      histogram_of(4096, [](float x) { return std::clamp(4 * x, 0.F, 6.F); }).best_range();
  EXPECT_EQ(range.zero_point, -128);
  EXPECT_NEAR(range.highest(), 6, 0.02);
}

TEST(Histogram, JoinsOneOfAnotherScale) {
  Histogram joined;
  joined.add(histogram_of(4096, [](float x) { return std::abs(x) / 64; }));
  joined.add(histogram_of(4096, [](float x) { return -std::abs(x); }));
  EXPECT_NEAR(joined.best_range().lowest(), -4.4, 0.6);
  EXPECT_LT(joined.best_range().highest(), 0.1);
}

TEST(Histogram, GivesZerosAUsableRange) {
  EXPECT_TRUE(std::isnormal(histogram_of(4, [](float) { return 0.F; }).best_range().scale));
}

}  // namespace
}  // namespace etlens::quantizer
