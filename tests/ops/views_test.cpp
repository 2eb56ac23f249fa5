#include <numeric>

#include <etlens/ops/views.h>

#include "support/testing.h"

namespace etlens {
namespace {

// 0, 1, 2...
Tensor counting(const Dims& sizes) {
  std::vector<float> elements(element_count(sizes));
  std::iota(elements.begin(), elements.end(), 0.0F);
  return floats(sizes, elements);
}

TEST(Views, DimsCountFromEitherEnd) {
  EXPECT_EQ(wrap_dim(-1, 3), 2);
  EXPECT_EQ(wrap_dim(-1, 0), 0);
  EXPECT_THROW(wrap_dim(3, 3), Error);
  EXPECT_THROW(wrap_dim(-4, 3), Error);
}

TEST(Views, AScalarHasNoDimToIndex) {
  EXPECT_EQ(existing_dim(-1, 2), 1);
  EXPECT_THROW(existing_dim(0, 0), Error);
  EXPECT_THROW(existing_dim(-1, 0), Error);
}

TEST(Views, BroadcastRepeatsElements) {
  EXPECT_EQ(broadcast_sizes({2, 1, 0}, {3, 1}), Dims({2, 3, 0}));
  EXPECT_THAT(broadcast_to(counting({2, 1}), {2, 2}).to_doubles(), ElementsAre(0, 0, 1, 1));
  EXPECT_THROW(broadcast_sizes({2}, {3}), Error);
  EXPECT_THROW(broadcast_to(counting({2, 1}), {2}), Error);
}

TEST(Views, ReorderDimensions) {
  const Tensor matrix = counting({2, 3});
  EXPECT_THAT(transposed(matrix, 0, 1).to_doubles(), ElementsAre(0, 3, 1, 4, 2, 5));
  EXPECT_EQ(permuted(unsqueezed(matrix, 2), {2, 0, 1}).sizes, Dims({1, 2, 3}));
  EXPECT_THROW(permuted(matrix, {0, 0}), Error);
  EXPECT_THROW(transposed(matrix, 0, 2), Error);
  EXPECT_THROW(unsqueezed(matrix, 3), Error);
}

TEST(Views, PartsStayInsideTheTensor) {
  const Tensor matrix = counting({2, 5});
  EXPECT_THAT(narrowed(matrix, 1, 1, 2, 3).to_doubles(), ElementsAre(1, 4, 6, 9));
  EXPECT_THAT(selected(matrix, 1, 2).to_doubles(), ElementsAre(2, 7));
  EXPECT_EQ(narrowed(matrix, 1, 5, 0).numel(), 0);
  EXPECT_THROW(narrowed(matrix, 1, 2, 2, 3), Error);
  EXPECT_THROW(narrowed(matrix, 1, 1, 2, INT64_MAX), Error);
  EXPECT_THROW(selected(matrix, 0, -1), Error);
  EXPECT_FALSE(selected(Tensor::without_data(DType::Int8, {2, 5}), 0, 1).has_data());
}

TEST(Views, ReshapeNeedsEvenStrides) {
  EXPECT_EQ(resolve_sizes({2, -1}, 6), Dims({2, 3}));
  EXPECT_THROW(resolve_sizes({4, -1}, 6), Error);
  EXPECT_THROW(resolve_sizes({-1, -1}, 6), Error);
  const Tensor gapped = narrowed(counting({2, 3, 5}), 2, 0, 4);
  for (const Dims& sizes : {Dims{6, 4}, Dims{3, 2, 2, 2}, Dims{1, 6, 1, 4}}) {
    EXPECT_EQ(reshaped(gapped, sizes).value_or(Tensor::zeros(DType::Float32, {0})).to_doubles(),
              gapped.to_doubles());
  }
  EXPECT_FALSE(reshaped(gapped, {2, 12}));
  EXPECT_FALSE(reshaped(gapped, {5}));
}

}  // namespace
}  // namespace etlens
