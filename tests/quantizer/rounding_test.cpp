#include <random>

#include <etlens/core/half.h>
#include <etlens/ops/views.h>
#include <etlens/quantizer/matrix.h>
#include <etlens/quantizer/rounding.h>

#include "support/testing.h"

namespace etlens::quantizer {
namespace {

Tensor normal_matrix(int64_t rows, int64_t columns, uint32_t seed) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal;
  Tensor matrix = Tensor::zeros(DType::Float32, {rows, columns});
  for (float& element : elements_of(matrix)) element = normal(random);
  return matrix;
}

Tensor product_of_matrices(const Tensor& left, const Tensor& right) {
  Workspace workspace;
  Tensor result = Tensor::zeros(DType::Float32, {left.sizes[0], right.sizes[1]});
  add_product(workspace, result, left, right);
  return result;
}

TEST(Factorize, LeavesFactorsThatMakeTheGramMatrixDiagonal) {
  constexpr int64_t kSize = 2 * kRowsPerStep + 5;
  Workspace workspace;
  const Tensor rows = normal_matrix(4 * kSize, kSize, 1);
  const Tensor factors = Tensor::zeros(DType::Float32, {kSize, kSize});
  add_gram_matrix(workspace, factors, rows);

  factorize(workspace, factors);

  // With rows = Q @ U, the columns of Q are orthogonal.
  const Tensor columns = copy_of(workspace, transposed(rows, 0, 1));
  for (int64_t j = 0; j < kSize; ++j) {
    EXPECT_FLOAT_EQ(row_of(factors, j)[j], 1);
    for (int64_t k = 0; k < j; ++k)
      add_scaled(row_of(columns, j), -row_of(factors, k)[j], row_of(columns, k));
  }
  const Tensor gram = product_of_matrices(columns, transposed(columns, 0, 1));
  for (int64_t j = 0; j < kSize; ++j) {
    for (int64_t k = 0; k < j; ++k) EXPECT_NEAR(row_of(gram, j)[k], 0, 1e-2) << j << " " << k;
  }
}

// A linear layer on inputs that lie off center, and mostly in eight directions.
class RoundWeight : public testing::Test {
 protected:
  static constexpr int64_t kWidth = 96;

  static Tensor inputs(uint32_t seed) {
    Tensor rows = product_of_matrices(normal_matrix(600, 8, seed), normal_matrix(8, kWidth, 0));
    add_scaled(elements_of(rows), 0.2F, elements_of(normal_matrix(600, kWidth, seed + 100)));
    for (float& element : elements_of(rows)) element += 3;
    return rows;
  }

  InputStatistics statistics() {
    InputMoments moments(layer);
    for (const uint32_t seed : {1, 2}) moments.add(inputs(seed), workspace);
    return std::move(moments).finish(workspace).value();
  }

  double noise_on(const Tensor& rows, const RoundedWeight& weight) {
    const Tensor difference = weight.dequantized(workspace);
    add_scaled(elements_of(difference), -1, elements_of(layer.weight));
    const Tensor errors = product_of_matrices(rows, transposed(difference, 0, 1));
    const std::vector<float> bias(weight.bias.begin(), weight.bias.end());
    for (int64_t i = 0; !bias.empty() && i < errors.sizes[0]; ++i)
      add_scaled(row_of(errors, i), 1, bias);
    return sum_of_squares(elements_of(errors));
  }

  Workspace workspace;
  Layer layer{.weight = normal_matrix(300, kWidth, 7)};
};

TEST_F(RoundWeight, WithoutInputsTakesTheNearestLevel) {
  const RoundedWeight weight = round_weight(layer, Scheme::Int8, nullptr, workspace);
  const Tensor reals = weight.dequantized(workspace);
  EXPECT_THAT(weight.bias, testing::IsEmpty());
  for (int64_t o = 0; o < reals.sizes[0]; ++o) {
    for (int64_t c = 0; c < kWidth; ++c) {
      ASSERT_NEAR(row_of(reals, o)[c], row_of(layer.weight, o)[c],
                  0.501 * elements_of(weight.scales)[o]);
    }
  }
}

TEST_F(RoundWeight, WithInputsLosesFarLessOnOthersLikeThem) {
  const InputStatistics seen = statistics();
  for (const Scheme scheme : {Scheme::Float16, Scheme::Int8, Scheme::Int4}) {
    EXPECT_LT(noise_on(inputs(3), round_weight(layer, scheme, &seen, workspace)),
              noise_on(inputs(3), round_weight(layer, scheme, nullptr, workspace)) / 10)
        << name_of(scheme);
  }
}

TEST_F(RoundWeight, GivesFourBitGroupsWhatTheKernelsTake) {
  std::ranges::fill(row_of(layer.weight, 0), 0);
  const InputStatistics seen = statistics();
  const RoundedWeight weight = round_weight(layer, Scheme::Int4, &seen, workspace);
  EXPECT_EQ(weight.scales.sizes, (Dims{300, kWidth / kGroupSize}));
  EXPECT_THAT(weight.levels.to_doubles(),
              testing::Each(testing::AllOf(testing::Ge(-8), testing::Le(7))));
  for (const float scale : elements_of(weight.scales)) {
    ASSERT_TRUE(scale > 0 && std::isnormal(scale) && BFloat16(scale) == scale) << scale;
  }
}

TEST_F(RoundWeight, AFewRowsOfNoiseDoNoHarm) {
  const Tensor unseen = normal_matrix(600, kWidth, 3);
  for (const int64_t rows : {1, 2, 6}) {
    InputMoments moments(layer);
    moments.add(normal_matrix(rows, kWidth, 1), workspace);
    const InputStatistics seen = std::move(moments).finish(workspace).value();
    EXPECT_LT(noise_on(unseen, round_weight(layer, Scheme::Int4, &seen, workspace)),
              1.1 * noise_on(unseen, round_weight(layer, Scheme::Int4, nullptr, workspace)))
        << rows;
  }
}

TEST_F(RoundWeight, InputsThatNeverVaryLeaveTheNearestLevels) {
  InputMoments moments(layer);
  moments.add(Tensor::zeros(DType::Float32, {5, kWidth}), workspace);
  const InputStatistics seen = std::move(moments).finish(workspace).value();
  for (const Scheme scheme : {Scheme::Int8, Scheme::Int4}) {
    EXPECT_TRUE(same_bits(round_weight(layer, scheme, &seen, workspace).levels,
                          round_weight(layer, scheme, nullptr, workspace).levels));
  }
}

}  // namespace
}  // namespace etlens::quantizer
