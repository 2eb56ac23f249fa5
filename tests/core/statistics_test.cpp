#include <cmath>

#include <etlens/core/statistics.h>

#include "support/testing.h"

namespace etlens {
namespace {

TEST(Statistics, PercentilesInterpolate) {
  const Distribution found = distribution_of({40, 10, 20, 30});
  EXPECT_DOUBLE_EQ(found.p10, 13);
  EXPECT_DOUBLE_EQ(found.p50, 25);
  EXPECT_DOUBLE_EQ(found.p90, 37);
  EXPECT_DOUBLE_EQ(found.avg, 25);
}

TEST(Statistics, RangesPassOverNan) {
  const ElementSummary summary = summarize_elements(floats({4}, {NAN, 2, -INFINITY, 1}));
  EXPECT_EQ(summary.max, 2);
  EXPECT_EQ(summary.min, -INFINITY);
  EXPECT_EQ(summary.nan_count, 1);
  EXPECT_EQ(summary.inf_count, 1);
}

TEST(Statistics, ADeviationIsNeitherRoundedNorBlindToNan) {
  const Tensor reference = floats({2}, {1, INFINITY});
  EXPECT_DOUBLE_EQ(deviation_between(reference, floats({2}, {1 + 0x1p-20F, INFINITY})).mse,
                   0x1p-41);
  EXPECT_EQ(deviation_between(reference, reference).snr_db, INFINITY);
  EXPECT_TRUE(std::isnan(deviation_between(reference, floats({2}, {NAN, INFINITY})).mse));
  EXPECT_THAT(error_from([&] { deviation_between(reference, floats({1}, {1})); }),
              HasSubstr("cannot compare f32[1] with f32[2]"));
}

}  // namespace
}  // namespace etlens
