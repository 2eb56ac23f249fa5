#include <etlens/formats/pte/pte_reader.h>
#include <etlens/runtime/random_inputs.h>

#include "support/testing.h"

namespace etlens {
namespace {

// Those of libstdc++'s std::normal_distribution.
TEST(RandomInputs, ASeedGivesTheSameNumbersOnEverySystem) {
  const Program program = read_pte(fixture("models/mlp/model.pte"));
  const std::vector<double> numbers =
      std::get<Tensor>(random_inputs(program.method("forward"), 7).at(0)).to_doubles();
  EXPECT_EQ(numbers.at(0), -0.720144391F);
  EXPECT_EQ(numbers.at(1), -1.08466911F);
  EXPECT_EQ(numbers.at(15), 1.07551646F);
}

}  // namespace
}  // namespace etlens
