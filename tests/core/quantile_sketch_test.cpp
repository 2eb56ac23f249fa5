#include <cmath>
#include <random>

#include <etlens/core/quantile_sketch.h>

#include "support/testing.h"

namespace etlens {
namespace {

QuantileSketch sketch_of(std::span<const double> samples) {
  QuantileSketch sketch;
  for (const double sample : samples) sketch.add(sample);
  return sketch;
}

std::vector<double> log_normal_samples(size_t count, double factor) {
  std::mt19937 random(count);
  std::lognormal_distribution<double> draw(0, 3);
  std::vector<double> samples(count);
  for (double& sample : samples) sample = factor * draw(random);
  return samples;
}

TEST(QuantileSketch, PercentilesKeepToTheBound) {
  for (const size_t count : {1, 2, 3, 10, 101, 20'000}) {
    for (const double factor : {1e-9, 1.0, -1.0, 1e12}) {
      const std::vector<double> samples = log_normal_samples(count, factor);
      const Distribution exact = distribution_of(samples);
      const Distribution found = sketch_of(samples).distribution();
      for (const auto percentile : {&Distribution::p10, &Distribution::p50, &Distribution::p90}) {
        EXPECT_NEAR(found.*percentile, exact.*percentile,
                    QuantileSketch::kRelativeError * std::abs(exact.*percentile));
      }
      EXPECT_NEAR(found.avg, exact.avg, 1e-9 * std::abs(exact.avg));
      EXPECT_EQ(found.min, exact.min);
      EXPECT_EQ(found.max, exact.max);
    }
  }
}

TEST(QuantileSketch, MergingLosesNothing) {
  const std::vector<double> samples = log_normal_samples(1000, 1);
  QuantileSketch merged = sketch_of(std::span(samples).first(10));
  merged.merge(sketch_of(std::span(samples).subspan(10)));
  merged.merge({});
  const Distribution whole = sketch_of(samples).distribution();
  EXPECT_EQ(merged.count(), samples.size());
  EXPECT_EQ(merged.distribution().p10, whole.p10);
  EXPECT_EQ(merged.distribution().p90, whole.p90);
  EXPECT_EQ(merged.distribution().max, whole.max);
}

TEST(QuantileSketch, ZerosStayZero) {
  QuantileSketch sketch = sketch_of(std::vector{-1.0, 5.0});
  sketch.add(0, 98);
  sketch.add(100, 0);
  EXPECT_EQ(sketch.distribution().p50, 0);
  EXPECT_EQ(sketch.distribution().max, 5);
}

}  // namespace
}  // namespace etlens
