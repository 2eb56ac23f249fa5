#include <etlens/quantizer/search.h>

#include "support/testing.h"

namespace etlens::quantizer {
namespace {

using enum Scheme;

// Three equal layers, of which each is a hundred times as sensitive as the one before.
class Search : public testing::Test {
 protected:
  static constexpr uint64_t kOverhead = 1000;

  Search() {
    for (const double noise : {1e-7, 1e-5, 1e-3}) {
      layers.push_back(
          {.weight = Tensor::without_data(DType::Float32, {64, 64}), .multiplies = 4096});
      losses.of.push_back(
          {{Int4, {300 * noise}}, {Int8Dynamic, {noise}}, {Float16, {noise / 1000}}, {Float, {}}});
    }
  }

  // A program really loses `surprise` times the sum of its layers' losses.
  Outcome outcome_for(const Budget& budget, double surprise = 1) {
    const std::vector<std::vector<Scheme>> schemes(3, {Int4, Int8Dynamic, Float16, Float});
    return search(layers, schemes, losses, budget, [&](const Plan& plan) {
      Outcome outcome{.plan = plan, .bytes = kOverhead};
      double noise = 1e-12;
      for (size_t i = 0; i < plan.size(); ++i) {
        noise += surprise * losses.of[i].at(plan[i]).noise_ratio;
        outcome.bytes += layers[i].bytes(plan[i]);
      }
      outcome.noise_ratio = {noise};
      return outcome;
    });
  }

  std::vector<Layer> layers;
  LayerLosses losses;
};

TEST_F(Search, TakesTheCheapestPlanThatMeetsTheSnr) {
  EXPECT_THAT(outcome_for({.min_snr_db = 0}).plan, ElementsAre(Int4, Int4, Int4));
  EXPECT_THAT(outcome_for({.min_snr_db = 28}).plan, ElementsAre(Int4, Int8Dynamic, Int8Dynamic));
  EXPECT_THAT(outcome_for({.min_snr_db = 40}).plan, ElementsAre(Int4, Int8Dynamic, Float16));
}

TEST_F(Search, BelievesWhatItMeasuresOverWhatItPredicts) {
  EXPECT_THAT(outcome_for({.min_snr_db = 28}, 20).plan, ElementsAre(Int4, Int8Dynamic, Float16));
  EXPECT_THAT(outcome_for({.min_snr_db = 40}, 0.05).plan,
              ElementsAre(Int4, Int8Dynamic, Int8Dynamic));
}

TEST_F(Search, SpendsASizeOnTheLayersThatLoseMost) {
  const Budget budget{.max_bytes = kOverhead + 2304 + 4352 + 8192};
  const Outcome outcome = outcome_for(budget);
  EXPECT_THAT(outcome.plan, ElementsAre(Int4, Int8Dynamic, Float16));
  EXPECT_TRUE(outcome.meets(budget));
}

TEST_F(Search, GivesTheNearestPlanIfNoneMeetsTheBudget) {
  const std::vector<std::pair<Budget, Plan>> cases = {
      {{.min_snr_db = 150}, {Float, Float, Float}},
      {{.max_bytes = 1}, {Int4, Int4, Int4}},
      {{.min_snr_db = 40, .max_bytes = 10'000}, {Int4, Int4, Int8Dynamic}}};
  for (const auto& [budget, nearest] : cases) {
    const Outcome outcome = outcome_for(budget);
    EXPECT_EQ(outcome.plan, nearest);
    EXPECT_FALSE(outcome.meets(budget));
  }
}

TEST(Outcome, AFigureThatWasNotMeasuredMeetsNoBudget) {
  const Outcome outcome{.noise_ratio = Estimate{0}};
  EXPECT_TRUE(outcome.meets({.min_snr_db = 30}));
  EXPECT_FALSE(outcome.meets({.max_kl = 1e9}));
}

}  // namespace
}  // namespace etlens::quantizer
