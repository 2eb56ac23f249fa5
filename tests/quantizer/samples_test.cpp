#include <etlens/core/suggestion.h>
#include <etlens/quantizer/samples.h>

#include "support/testing.h"

namespace etlens::quantizer {
namespace {

void add_samples(std::vector<Sample>& samples, const std::string& method, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    samples.push_back({format("{}{}", method, i), method, [i] { return std::vector<Value>{i}; }});
  }
}

const std::vector<Model> kTwoMethods = {{.name = "a"}, {.name = "b"}};

TEST(SplitSamples, HoldsOutAQuarterOfEachMethodsDistinctSamples) {
  std::vector<Sample> samples;
  add_samples(samples, "a", 12);
  add_samples(samples, "b", 2);
  add_samples(samples, "a", 3);

  const SampleSplit split = split_samples(samples, kTwoMethods, Memory::None);

  EXPECT_EQ(split.repeated, 3);
  EXPECT_THAT(names_in(split.held_out), ElementsAre("a0", "b0", "a7", "a3"));
  EXPECT_THAT(
      names_in(split.fitted),
      testing::UnorderedElementsAre("a1", "a2", "a4", "a5", "a6", "a8", "a9", "a10", "a11", "b1"));
  EXPECT_EQ(split.fitted[1].name, "b1");
}

TEST(SplitSamples, WithStateHoldsOutTheLastCallsAndKeepsAllThatLeadToThem) {
  std::vector<Sample> samples;
  add_samples(samples, "b", 2);
  add_samples(samples, "a", 1);
  add_samples(samples, "a", 5);

  const SampleSplit split = split_samples(samples, kTwoMethods, Memory::State);

  EXPECT_THAT(names_in(split.fitted), ElementsAre("b0", "a0", "a1", "a2"));
  EXPECT_THAT(names_in(split.held_out), ElementsAre("b1", "a3", "a4"));
  EXPECT_THAT(names_in(split.fitted[2].earlier), ElementsAre("b0", "b1", "a0", "a0"));
}

TEST(SplitSamples, RefusesOneSampleHoweverOftenItIsGiven) {
  std::vector<Sample> samples;
  add_samples(samples, "a", 1);
  add_samples(samples, "a", 1);
  EXPECT_THAT(error_from([&] { split_samples(samples, kTwoMethods, Memory::None); }),
              HasSubstr("is too few"));
}

}  // namespace
}  // namespace etlens::quantizer
