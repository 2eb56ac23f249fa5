#include <cmath>

#include <etlens/evaluator/output_agreement.h>

#include "support/testing.h"

namespace etlens {
namespace {

using testing::DoubleNear;
using testing::Optional;

OutputAgreement agreement_of(const std::vector<Value>& reference,
                             const std::vector<Value>& actual) {
  OutputAgreement agreement;
  agreement.add(reference, actual);
  return agreement;
}

TEST(OutputAgreement, PoolsTheCallsAndTakesTheWorstOutput) {
  const Tensor exact = floats({1}, {1000});
  OutputAgreement agreement = agreement_of({exact, floats({1}, {6})}, {exact, floats({1}, {7})});
  agreement.add(std::vector<Value>{exact, floats({1}, {8})},
                std::vector<Value>{exact, floats({1}, {8})});
  EXPECT_THAT(agreement.snr_db(), Optional(DoubleNear(20, 1e-9)));
  EXPECT_NEAR(agreement.noise_ratio().value().standard_error, 0.0128, 1e-9);
  EXPECT_FALSE(agreement.same_top()) << "one number holds no scores";
}

TEST(OutputAgreement, ComparesEachRowOfScores) {
  const OutputAgreement agreement = agreement_of({floats({2, 2, 1}, {0, 0, 5, 1})},
                                                 {floats({2, 2, 1}, {0, std::log(3.F), 6, 2})});
  EXPECT_THAT(agreement.same_top(), Optional(0.5));
  EXPECT_NEAR(agreement.kl().value().value, std::log(4.0 / 3) / 4, 1e-7);
}

TEST(OutputAgreement, TakesAnImagesChannelsAsItsClasses) {
  // The second class overtakes the first in one of two pixels, and the first column always leads.
  const OutputAgreement agreement =
      agreement_of({floats({1, 2, 1, 2}, {9, 2, 8, 1})}, {floats({1, 2, 1, 2}, {9, 2, 8, 3})});
  EXPECT_THAT(agreement.same_top(), Optional(0.5));
}

TEST(OutputAgreement, CountsEqualIntegers) {
  const OutputAgreement agreement = agreement_of({int64_t{3}}, {int64_t{4}});
  EXPECT_THAT(agreement.same_top(), Optional(0));
  EXPECT_FALSE(agreement.snr_db());
  EXPECT_FALSE(agreement.kl());
}

TEST(OutputAgreement, AMaskIsNoSignal) {
  for (const float mask : {-INFINITY, -3e38F, -1e9F, -1e4F}) {
    const OutputAgreement agreement =
        agreement_of({floats({2}, {10, mask})}, {floats({2}, {11, mask})});
    EXPECT_THAT(agreement.snr_db(), Optional(DoubleNear(20, 1e-9))) << mask;
  }
}

TEST(OutputAgreement, WhatCannotBeComparedIsAsBadAsCanBe) {
  const Tensor reference = floats({2}, {2, 1});
  for (const Tensor& actual :
       {floats({2}, {NAN, 1}), floats({2}, {INFINITY, 1}), floats({1}, {2})}) {
    const OutputAgreement agreement = agreement_of({reference}, {actual});
    EXPECT_THAT(agreement.snr_db(), Optional(-INFINITY));
    EXPECT_EQ(agreement.kl().value().value, INFINITY);
    EXPECT_THAT(agreement.same_top(), Optional(0));
  }
  EXPECT_THAT(agreement_of({reference}, {reference}).snr_db(), Optional(kHighestSnrDb));
}

TEST(OutputAgreement, NansOnBothSidesAreNoEvidence) {
  for (const float first : {NAN, INFINITY}) {
    const Tensor both = floats({2}, {first, INFINITY});
    EXPECT_THAT(agreement_of({both}, {both}).snr_db(), Optional(-INFINITY));
    EXPECT_THAT(agreement_of({both}, {both}).same_top(), Optional(0));
  }

  const OutputAgreement of_one_row =
      agreement_of({floats({2, 2}, {NAN, NAN, 10, 0})}, {floats({2, 2}, {NAN, NAN, 11, 0})});
  EXPECT_THAT(of_one_row.snr_db(), Optional(DoubleNear(20, 1e-9)));
  EXPECT_THAT(of_one_row.same_top(), Optional(0.5));
}

TEST(OutputAgreement, APartCostsWhatTheOutputsWouldGainWithoutIt) {
  EXPECT_EQ(cost_db_of(0, 1e-3), 0);
  EXPECT_NEAR(cost_db_of(0.9, 1e-3), 10, 1e-9);
  EXPECT_NEAR(cost_db_of(1, 1e-3), kHighestSnrDb - 30, 1e-9);
}

}  // namespace
}  // namespace etlens
