#include "support/testing.h"

namespace etlens {
namespace {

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

}  // namespace
}  // namespace etlens
