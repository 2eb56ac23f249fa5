// What recorded cases cannot say about the data operators: messages, randomness and views.
#include <cmath>

#include <etlens/ops/data/movement.h>
#include <etlens/ops/elements.h>
#include <etlens/ops/views.h>

#include "ops/cases.h"

namespace etlens {
namespace {

using testing::Each;
using IntegerList = std::vector<int64_t>;
using OptionalTensors = std::vector<std::optional<Tensor>>;

Tensor integer_vector(const IntegerList& values) {
  Tensor tensor = Tensor::zeros(DType::Int64, {std::ssize(values)});
  for (int64_t i = 0; i < std::ssize(values); ++i) store(tensor, i, values[i]);
  return tensor;
}

std::vector<double> first_result(std::string_view name, const std::vector<Operand>& operands,
                                 const Evaluation& how = {}) {
  return std::get<Tensor>(evaluate(OperatorTable::built_in().at(name), operands, how)[0])
      .to_doubles();
}

std::string refusal_of(std::string_view name, const std::vector<Operand>& operands) {
  return error_from([&] { first_result(name, operands); });
}

double mean_of_power(const std::vector<double>& values, int power) {
  double sum = 0;
  for (const double value : values) sum += std::pow(value, power);
  return sum / static_cast<double>(values.size());
}

TEST(DataOperators, NameAnIndexThatIsOutOfRange) {
  const Tensor table = Tensor::zeros(DType::Float32, {16, 4});
  const Tensor indices = integer_vector({3, 19});
  EXPECT_THAT(refusal_of("aten::embedding.out", {table, indices, int64_t{-1}, false, false}),
              HasSubstr("index 19 at position 1 is out of range for a table of 16 rows"));
  const auto in_columns =
      HasSubstr("index 19 at position 1 is out of range for dimension 1, of size 4");
  EXPECT_THAT(refusal_of("aten::index_select.out", {table, int64_t{1}, indices}), in_columns);
  EXPECT_THAT(refusal_of("aten::gather.out", {table, int64_t{1}, unsqueezed(indices, 0), false}),
              in_columns);
  EXPECT_THAT(refusal_of("aten::index.Tensor_out", {table, OptionalTensors{std::nullopt, indices}}),
              in_columns);
}

TEST(DataOperators, RepeatInterleaveTakesItsSizeFromTheRepeats) {
  constexpr std::string_view kName = "aten::repeat_interleave.Tensor_out";
  EXPECT_THAT(first_result(kName, {integer_vector({2, 0, 1}), None()}), ElementsAre(0, 0, 2));
  EXPECT_THAT(refusal_of(kName, {Tensor::without_data(DType::Int64, {3}), None()}),
              HasSubstr("no bound"));
}

TEST(DataOperators, AsStridedCountsElementsInRowMajorOrder) {
  const Tensor columns = transposed(*reshaped(integer_vector({0, 1, 2, 3, 4, 5}), {2, 3}), 0, 1);
  EXPECT_THAT(first_result("aten::as_strided_copy.out",
                           {columns, IntegerList{3}, IntegerList{1}, int64_t{1}}),
              ElementsAre(3, 1, 4));
}

TEST(RandomOperators, RepeatOnlyAfterTheSameSeed) {
  const auto draw = [] { return first_result("aten::rand.out", {IntegerList{8}}); };
  movement::seed_random_operators(7);
  const std::vector<double> first = draw();
  EXPECT_NE(draw(), first);
  movement::seed_random_operators(7);
  EXPECT_EQ(draw(), first);
}

TEST(RandomOperators, FollowTheirDistributions) {
  movement::seed_random_operators(0);
  const IntegerList size{20000};
  const auto uniform = first_result("aten::rand.out", {size}, {{{DType::BFloat16}}});
  EXPECT_THAT(uniform, Each(testing::AllOf(testing::Ge(0), testing::Lt(1))));
  EXPECT_NEAR(mean_of_power(uniform, 1), 0.5, 0.01);

  const auto normal = first_result("aten::randn.out", {size});
  EXPECT_NEAR(mean_of_power(normal, 1), 0, 0.03);
  EXPECT_NEAR(mean_of_power(normal, 2), 1, 0.04);

  const Tensor ones = Tensor::zeros(DType::Float32, Dims::of(size));
  fill_elements(ones, 1.0);
  const auto dropped = first_result("aten::native_dropout.out", {ones, 0.75, true});
  EXPECT_THAT(dropped, Each(testing::AnyOf(0, 4)));
  EXPECT_NEAR(mean_of_power(dropped, 1), 1, 0.05);
}

}  // namespace
}  // namespace etlens
