#include <cmath>

#include <etlens/core/half.h>
#include <etlens/core/statistics.h>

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

TEST(Tensor, ReadsElementsThroughItsStrides) {
  Tensor tensor = floats({2, 3}, {0, 1, 2, 3, 4, 5});
  tensor.strides = dense_strides(tensor.sizes, {1, 0});
  EXPECT_THAT(tensor.to_doubles(), ElementsAre(0, 2, 4, 1, 3, 5));
  EXPECT_TRUE(same_bits(tensor, floats({2, 3}, {0, 2, 4, 1, 3, 5})));
  EXPECT_TRUE(tensor.clone().is_contiguous());
}

TEST(Tensor, AViewMustLieInsideItsStorage) {
  const Bytes storage = Bytes::copy_of("0123456789");
  const auto view = [&](const Dims& sizes, const Dims& strides, uint64_t offset) {
    return error_from([&] { Tensor::view(DType::Int16, sizes, strides, storage, offset); });
  };
  EXPECT_EQ(view({5}, {1}, 0), "no error");
  EXPECT_THAT(view({5}, {1}, 1), HasSubstr("needs 10 bytes at offset 1"));
  EXPECT_THAT(view({3}, {INT64_MAX}, 0), HasSubstr("impossibly large"));
  EXPECT_THAT(view({2}, {-1}, 4), HasSubstr("do not suit"));
  EXPECT_THAT(view({-2}, {1}, 0), HasSubstr("not a possible shape"));
}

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
