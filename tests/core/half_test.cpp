#include <cmath>

#include <etlens/core/half.h>

#include "support/testing.h"

namespace etlens {
namespace {

TEST(Half, EveryFloat16SurvivesARoundTrip) {
  for (uint32_t bits = 0; bits <= UINT16_MAX; ++bits) {
    const float wide = std::bit_cast<Float16>(static_cast<uint16_t>(bits));
    if (std::isnan(wide)) continue;
    ASSERT_EQ(Float16(wide).bits, bits);
  }
}

TEST(Half, RoundsTiesToEvenAndOverflowsToInfinity) {
  EXPECT_EQ(Float16(2049.0F), 2048.0F);
  EXPECT_EQ(Float16(2051.0F), 2052.0F);
  EXPECT_EQ(Float16(65519.0F), 65504.0F);
  EXPECT_EQ(Float16(65520.0F), INFINITY);
  EXPECT_EQ(BFloat16(257.0F), 256.0F);
  EXPECT_EQ(BFloat16(259.0F), 260.0F);
  EXPECT_TRUE(std::isnan(BFloat16(NAN)));
}

}  // namespace
}  // namespace etlens
