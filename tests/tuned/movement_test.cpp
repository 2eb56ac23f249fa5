#include <etlens/ops/elements.h>

#include "tuned/trials.h"

namespace etlens {
namespace {

void run_with_each_element_size(const std::function<void(Trial&, DType)>& body) {
  run_trials(48, [&](Trial& trial) {
    constexpr DType kDtypes[] = {DType::Float32, DType::Float32, DType::UInt8, DType::Float16,
                                 DType::Int64};
    trial.tolerance = 0;
    body(trial, kDtypes[trial.integer(0, 4)]);
  });
}

TEST(TunedMovement, Copies) {
  run_with_each_element_size([](Trial& trial, DType dtype) {
    const Tensor x = trial.tensor(trial.sizes(3), dtype);
    const Tensor smaller = trial.tensor(trial.broadcastable(x.sizes), dtype);
    trial.expect_tuned("aten::permute_copy.out", {x, Integers{2, 0, 1}});
    trial.expect_tuned("aten::expand_copy.out",
                       {smaller, Integers(x.sizes.begin(), x.sizes.end()), false});
    trial.expect_tuned("aten::view_copy.out", {x, Integers{x.sizes[2], -1}});
    trial.expect_tuned("aten::copy_", {x, smaller, false});
    trial.expect_tuned("dim_order_ops::_to_dim_order_copy.out", {x, false, None{}});
    trial.expect_tuned("aten::full_like.out", {x, int64_t{7}, None{}});
  });
}

TEST(TunedMovement, SplitsJoinsAndPads) {
  run_with_each_element_size([](Trial& trial, DType dtype) {
    const Tensor x = trial.tensor(trial.sizes(3), dtype);
    const int64_t dim = trial.integer(0, 2);
    const int64_t cut = trial.integer(0, x.sizes[dim]);
    Dims other = x.sizes;
    other[dim] = trial.integer(0, 3);
    const std::vector<std::optional<Tensor>> parts = {trial.tensor(other, dtype), x};
    trial.expect_tuned("aten::cat.out", {parts, dim - 3});
    trial.expect_tuned("aten::split_with_sizes_copy.out",
                       {x, Integers{cut, x.sizes[dim] - cut}, dim}, {{}, {}});
    const Integers pad = {trial.integer(0, 2), trial.integer(0, 2), trial.integer(0, 2), 1};
    trial.expect_tuned("aten::constant_pad_nd.out", {x, pad, int64_t{3}});
  });
}

TEST(TunedMovement, UpsamplesToTheNearest) {
  run_with_each_element_size([](Trial& trial, DType dtype) {
    const Tensor x =
        trial.tensor({trial.size(2), trial.size(20), trial.size(9), trial.size(9)}, dtype);
    trial.expect_tuned("aten::upsample_nearest2d.vec_out", {x, None{}, std::vector{2.0, 3.3}});
    trial.expect_tuned("aten::upsample_nearest2d.vec_out",
                       {x, Integers{x.sizes[2], trial.size(30)}, None{}});
  });
}

TEST(TunedMovement, SelectsByIndex) {
  run_with_each_element_size([](Trial& trial, DType dtype) {
    const Tensor x = trial.tensor(trial.sizes(3), dtype);
    const int64_t dim = trial.integer(0, 2);
    const Tensor indices = Tensor::zeros(DType::Int64, {trial.size(20)});
    for (int64_t i = 0; i < indices.numel(); ++i)
      store(indices, i, trial.integer(0, x.sizes[dim] - 1));
    trial.expect_tuned("aten::index_select.out", {x, dim, indices});
  });
}

TEST(TunedMovement, LooksUpEmbeddingsAndLeavesBadIndicesToThePlainKernel) {
  Trial trial(0);
  const Operator& embedding = built_in("aten::embedding.out");
  const Tensor indices = trial.tensor({3, 5}, DType::Int64);
  const std::vector<Operand> operands = {trial.tensor({100, 9}).clone(), indices, int64_t{-1},
                                         false, false};
  trial.expect_results(embedding, operands, evaluate(embedding, operands));
  store(indices, 0, int64_t{100});
  EXPECT_THAT(error_from([&] { evaluate(embedding, operands, {.kernels = Kernels::Tuned}); }),
              HasSubstr("index 100"));
}

}  // namespace
}  // namespace etlens
