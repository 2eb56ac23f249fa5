// A fault shows as a sanitizer's report, a crash, or an exception that is no Error.
#include <filesystem>

#include <etlens/formats/zip/zip.h>

#include "fuzz/targets.h"
#include "support/testing.h"

namespace etlens::fuzz {
namespace {

class Fuzzing : public ::testing::TestWithParam<Target> {};

// A target that refused its own seeds would fuzz nothing but a header.
TEST_P(Fuzzing, AcceptsMostOfItsSeeds) {
  const std::vector<std::string> seeds = GetParam().seeds();
  const auto accepts = [](const std::string& seed) { return GetParam().accepts(seed); };
  const size_t accepted = std::count_if(seeds.begin(), seeds.end(), accepts);
  EXPECT_GT(2 * accepted, seeds.size());
}

// Each is named after its target, and zipped because most are a fixture with a few bytes changed.
TEST(FormerFaults, AreReadOrRefused) {
  size_t count = 0;
  for (const auto& entry : std::filesystem::directory_iterator("tests/fuzz/regressions")) {
    const std::string name = entry.path().stem().string();
    const auto target = std::find_if(targets().begin(), targets().end(), [&](const Target& each) {
      return name.starts_with(format("{}-", each.name));
    });
    ASSERT_NE(target, targets().end()) << name;
    const Bytes input = ZipReader(open_file(entry.path().string()).bytes).read("input");
    EXPECT_NO_THROW(target->accepts(input.text())) << name;
    ++count;
  }
  EXPECT_GT(count, 0U);
}

INSTANTIATE_TEST_SUITE_P(, Fuzzing, ::testing::ValuesIn(targets().begin(), targets().end()),
                         [](const auto& test) { return std::string(test.param.name); });

}  // namespace
}  // namespace etlens::fuzz
