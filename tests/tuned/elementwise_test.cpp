#include <cmath>

#include <etlens/ops/tuned/dispatch.h>

#include "tuned/trials.h"

namespace etlens {
namespace {

void expect_unary_functions(Trial& trial, const Tensor& x) {
  for (const char* name :
       {"relu", "neg", "sqrt", "rsqrt", "reciprocal", "exp", "erf", "tanh", "sigmoid"}) {
    trial.expect_tuned(format("aten::{}.out", name), {x});
  }
  for (const double exponent : {2.0, 3.0, 0.5, -0.5, -1.0}) {
    trial.expect_tuned("aten::pow.Tensor_Scalar_out", {x, exponent});
  }
  trial.expect_tuned("aten::leaky_relu.out", {x, 0.1});
  trial.expect_tuned("aten::hardtanh.out", {x, -0.5, 1.0});
  trial.expect_tuned("aten::clamp.out", {x, None{}, 1.0});
  trial.expect_tuned("aten::clamp.out", {x, 1.0, -1.0});
  trial.floor = 1;  // GELU's tail is accurate only in absolute terms, as in PyTorch.
  trial.expect_tuned("aten::gelu.out", {x, std::string("none")});
  trial.expect_tuned("aten::gelu.out", {x, std::string("tanh")});
}

TEST(TunedElementwise, FunctionsHoldOverTheWholeRangeOfFloats) {
  std::vector<float> numbers = {NAN, INFINITY, -INFINITY, 0, -0.0F, 88.72F, 88.73F, -103, -104};
  for (int step = -3700; step <= 3800; ++step) {
    numbers.push_back(std::pow(10.0F, static_cast<float>(step) / 100));
    numbers.push_back(-numbers.back());
  }
  Trial trial(0);
  trial.tolerance = 1e-6;
  trial.floor = 1e-31;
  expect_unary_functions(trial, floats({std::ssize(numbers)}, numbers));
}

TEST(TunedElementwise, FunctionsTakeAnyStrides) {
  run_trials(16, [](Trial& trial) {
    expect_unary_functions(trial, trial.special_tensor(trial.sizes(trial.integer(0, 3))));
  });
}

TEST(TunedElementwise, ArithmeticBroadcasts) {
  run_trials(40, [](Trial& trial) {
    const Dims sizes = trial.sizes(trial.integer(0, 4));
    const Tensor x = trial.special_tensor(trial.broadcastable(sizes));
    const Tensor y = trial.special_tensor(trial.broadcastable(sizes));
    trial.expect_tuned("aten::add.out", {x, y, int64_t{1}});
    trial.expect_tuned("aten::sub.out", {x, y, 0.5});
    for (const char* name : {"mul", "div", "minimum", "maximum"}) {
      trial.expect_tuned(format("aten::{}.out", name), {x, y});
    }
  });
}

TEST(TunedElementwise, ArithmeticTakesNumbersOfAnyDtype) {
  run_trials(12, [](Trial& trial) {
    const Tensor x = trial.special_tensor(trial.sizes(2));
    trial.expect_tuned("aten::add.Scalar_out", {x, 1.5, int64_t{2}});
    trial.expect_tuned("aten::sub.Scalar_out", {x, int64_t{3}, int64_t{1}});
    trial.expect_tuned("aten::mul.Scalar_out", {x, 0.3});
    trial.expect_tuned("aten::div.Scalar_out", {x, 0.3});
    trial.expect_tuned("aten::mul.out", {x, trial.tensor({}, DType::Float64)});
    trial.expect_tuned("aten::div.out", {trial.tensor({}, DType::Int64), x});
  });
}

TEST(TunedElementwise, ComparesAndSelects) {
  run_trials(40, [](Trial& trial) {
    const Dims sizes = trial.sizes(trial.integer(0, 3));
    const Tensor x = trial.special_tensor(trial.broadcastable(sizes));
    const Tensor condition = trial.tensor(trial.broadcastable(sizes), DType::Bool);
    trial.expect_tuned("aten::eq.Scalar_out", {x, -HUGE_VAL});
    trial.expect_tuned("aten::ne.Scalar_out", {x, int64_t{0}});
    trial.expect_tuned("aten::logical_not.out", {condition});
    trial.expect_tuned("aten::where.self_out",
                       {condition, x, trial.tensor(trial.broadcastable(sizes))});
  });
}

TEST(TunedElementwise, Reduces) {
  run_trials(80, [](Trial& trial) {
    const Dims sizes = trial.sizes(trial.integer(1, 4));
    const int64_t dim = trial.integer(0, std::ssize(sizes) - 1);
    Integers dims = {dim - std::ssize(sizes)};
    for (int64_t other = 0; other < std::ssize(sizes); ++other) {
      if (other != dim && trial.coin()) dims.push_back(other);
    }
    const Tensor x = trial.special_tensor(sizes);
    const Tensor flags = trial.tensor(sizes, DType::Bool);
    trial.expect_tuned("aten::mean.out", {x, dims, trial.coin(), None{}});
    trial.expect_tuned("aten::amax.out", {x, trial.coin() ? dims : Integers{}, trial.coin()});
    trial.expect_tuned("aten::any.out", {flags, dim, trial.coin()});
    trial.expect_tuned("aten::any.dims_out", {flags, dims, trial.coin()});
    trial.floor = std::sqrt(x.numel());
    trial.expect_tuned("aten::sum.IntList_out", {x, dims, trial.coin(), None{}});
  });
}

TEST(TunedDispatch, NamesTheTargetsWhenAskedForAnother) {
  EXPECT_THAT(error_from([] { tuned::use_target("mmx"); }),
              HasSubstr(tuned::usable_targets().front()->name));
}

}  // namespace
}  // namespace etlens
